"""`pagemill dataset`, on local files and a mock of the Hub."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.cli.commands.dataset_files import load, pages
from tests.cli.commands.hub import REPOSITORY
from tests.support.files import pages_read, visible_files, write
from tests.support.model_server import CutOff
from tests.support.numbered_pages import except_pages, numbered_document, text_of

pytestmark = pytest.mark.usefixtures("client", "hub")


def make(images, place="in", **columns):
    import datasets

    cells = [image and {"bytes": image, "path": None} for image in images]
    table = datasets.Dataset.from_dict({"image": cells, "row": range(len(cells)), **columns})
    table.cast_column("image", datasets.Image()).save_to_disk(place)


def test_each_row_gets_its_markdown_or_null_and_the_reason(command, model, monkeypatch):
    monkeypatch.setattr("pagemill_cli.dataset.columns.BATCH_ROWS", 2)
    monkeypatch.setattr("pagemill_cli.dataset.saving.SHARD_BYTES", 1)
    model.script = except_pages({5: CutOff("Half")})
    make([numbered_document(2), None, b"\x7fELF", *pages(5, 6)])

    ran = command("dataset", "in", "out", "--temperature", "0.3", "--password", "sesame")

    rows = load("out")
    assert ran.status == 1
    assert "of which 3 failed" in ran.err
    assert list(rows["markdown"]) == [f"{text_of(1)}\n\n{text_of(2)}", None, None, None, text_of(6)]
    reasons = [None, "no_image", "unsupported_type", "page 1", None]
    assert [error and error.partition(":")[0] for error in rows["markdown_error"]] == reasons
    assert rows[4]["image"].size == (206, 80)
    (info,) = json.loads(rows[0]["inference_info"])
    assert (info["model_id"], info["settings"]) == (model.model, {"temperature": 0.3})
    files = visible_files("out")
    assert len(files) == 4
    assert model.model.encode() in files["README.md"]
    assert b"sesame" not in files["README.md"]


def test_a_clash_is_refused_before_any_work_and_each_run_is_recorded(command, client):
    make(pages(1), markdown=["Old."], inference_info=['[{"model_id": "earlier"}]'])

    refused = command("dataset", "in", "out")
    assert (refused.status, list(client.jobs())) == (1, [])
    assert "--overwrite" in refused.err

    assert command("dataset", "in", "out", "--output-column", "second").status == 0
    assert load("out")[0]["markdown"] == "Old."
    assert command("dataset", "out", "out", "--overwrite").status == 0
    row = load("out")[0]
    assert row["markdown"] == row["second"] == text_of(1)
    runs = json.loads(row["inference_info"])
    assert [run.get("column_name") for run in runs] == [None, "second", "markdown"]


def test_a_shuffled_sample_keeps_rows_and_texts_together(command):
    import datasets

    make(pages(*range(9)))
    flags = ["--shuffle", "--seed", "7", "--max-samples", "3", "--config", "trial"]

    assert command("dataset", "in", "out", *flags).status == 0

    rows = load("out", "trial")
    assert list(rows["row"]) == list(datasets.load_from_disk("in").shuffle(seed=7)["row"])[:3]
    assert list(rows["markdown"]) == [text_of(row) for row in rows["row"]]


def test_a_folder_of_images_becomes_a_dataset_that_holds_them(command):
    write({"in/train/a.tif": pages(1)[0], "in/test/b.tif": pages(2)[0]})

    for split in ("train", "test"):
        assert command("dataset", "in", "out", "--split", split).status == 0

    Path("in").rename("gone")
    assert load("out")[0]["markdown"] == text_of(1)
    assert load("out", split="test")[0]["image"].size == (202, 80)


def test_every_document_in_a_folder_gets_a_row(command):
    names = ["a.tif", "b.pdf", "test/c.tif", "train ticket.tif"]
    files = dict(zip(names, pages(1, 2, 3, 4), strict=True)) | {"notes.json": b"{}"}
    write({f"in/{name}": content for name, content in files.items()})

    assert command("dataset", "in", "out").status == 0
    assert command("dataset", "in", "half", "--split", "train[:50%]").status == 0

    rows = load("out")
    assert list(rows["file_name"]) == names
    assert list(rows["markdown"]) == [text_of(number) for number in (1, 2, 3, 4)]
    assert rows[1]["image"]["bytes"] == files["b.pdf"]
    assert list(load("half")["file_name"]) == names[:2]


@pytest.mark.parametrize(
    ("split", "expected"),
    [("train", "a training/b"), ("validation", "val/c"), ("all", "a training/b val/c")],
)
def test_subfolders_are_splits_by_their_usual_names(command, split, expected):
    write({f"in/{name}.tif": pages(1)[0] for name in ("a", "training/b", "val/c")})

    assert command("dataset", "in", "out", "--split", split).status == 0

    (shard,) = Path("out/data").iterdir()
    names = pq.read_table(shard)["file_name"].to_pylist()
    assert names == [f"{name}.tif" for name in expected.split()]


def write_shards(*names):
    import datasets

    for number, name in enumerate(names, 1):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        datasets.Dataset.from_dict({"image": pages(number, number), "label": [1, 2]}).to_parquet(
            name
        )


@pytest.mark.parametrize(
    "arguments",
    [
        ["set", "set", "--max-samples", "1"],
        ["set", "set", "--split", "train[:1]"],
        ["set/data", "set", "--max-samples", "1"],
        ["set/data/train-00000-of-00002.parquet", "set"],
    ],
)
def test_a_sample_never_replaces_the_rows_that_it_was_taken_from(command, arguments):
    write_shards(*(f"set/data/train-0000{number}-of-00002.parquet" for number in (0, 1)))
    before = visible_files("set")

    assert "would replace" in command("dataset", *arguments).err
    assert visible_files("set") == before


def test_a_sample_never_replaces_the_only_configuration(command):
    make(pages(1, 2))
    command("dataset", "in", "set", "--config", "en")

    ran = command("dataset", "set", "set", "--config", "en", "--max-samples", "1", "--overwrite")

    assert "would replace" in ran.err


def test_the_other_splits_still_load(command):
    import datasets

    write_shards(*(f"set/data/{split}-00000-of-00001.parquet" for split in ("train", "test")))

    datasets.Dataset.from_dict({"image": pages(2, 2)}).save_to_disk("in")
    write({"set/sample.tif": pages(9)[0]})

    assert command("dataset", "set", "copy").status == 0
    assert len(load("copy")) == 2
    assert command("dataset", "in", "set", "--split", "test").status == 0
    assert list(load("set")["markdown"]) == [None, None]
    assert command("dataset", "set", "set", "--output-column", "other").status == 0

    assert list(load("set")["other"]) == [text_of(1)] * 2
    assert list(load("set", split="test")["markdown"]) == [text_of(2)] * 2


def test_a_run_in_which_every_row_fails_replaces_nothing(command):
    make(pages(1))
    command("dataset", "in", "out")
    before = visible_files("out")

    assert command("dataset", "in", "out", "--pages", "2").status == 1
    assert visible_files("out") == before


def test_a_table_may_name_its_images_by_path_or_url(command, peer):
    peer.routes["/b"] = pages(2)[0]
    write({"in/a.tif": pages(1)[0], "in/t.csv": f"scan\na.tif\n{peer.url}/b\nlost.tif".encode()})

    command("dataset", "in/t.csv", "out", "--image-column", "scan")

    assert list(load("out")["markdown"]) == [text_of(1), text_of(2), None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out", "--image-column", "scan"], "one of: image, row"),
        (["out", "--image-column", "row"], "must hold one image"),
        (["out", "--output-column", "image", "--overwrite"], "cannot be called"),
        (["out", "--config", "../x"], "configuration's name"),
        (["out", "--private"], "is a folder"),
        (["out", "--public"], "is a folder"),
        (["out", "--input-config", "en"], "no configuration 'en'"),
        (["in", "--max-samples", "1"], "would replace"),
        (["in"], "save_to_disk"),
    ],
)
def test_a_mistake_is_refused_before_any_work(command, client, arguments, message):
    make(pages(1))

    assert message in command("dataset", "in", *arguments).err
    assert list(client.jobs()) == []


def test_a_failed_push_loses_nothing_and_the_next_one_reads_no_row_again(command, hub, model):
    make(pages(1, 2))
    create, hub.routes["/api/repos/create"] = hub.routes["/api/repos/create"], 403

    failed = command("dataset", "in", REPOSITORY, "--private")
    assert failed.status == 1
    assert "saved in someone--scans" in failed.err
    assert list(load("someone--scans")["markdown"]) == [text_of(1), text_of(2)]

    hub.routes["/api/repos/create"] = create
    pushed = command("dataset", "in", REPOSITORY, "--private")
    assert (pushed.status, hub.is_private, len(hub.commits)) == (0, True, 1), pushed.err
    assert hub.files == visible_files("someone--scans")
    assert pages_read(model) == [1, 2]


@pytest.mark.parametrize(("flags", "is_private"), [([], True), (["--public"], False)])
def test_a_new_repository_is_private_unless_it_is_asked_to_be_public(
    command, hub, flags, is_private
):
    make(pages(1))

    ran = command("dataset", "in", REPOSITORY, *flags)

    assert (ran.status, hub.is_private, len(hub.commits)) == (0, is_private, 1), ran.err


@pytest.mark.parametrize(("flag", "found"), [("--private", "public"), ("--public", "private")])
def test_a_repository_that_is_not_as_asked_is_refused_before_any_work(
    command, hub, client, flag, found
):
    make(pages(1))
    hub.files, hub.is_private = {}, found == "private"

    ran = command("dataset", "in", REPOSITORY, flag)

    assert f"exists and is {found}" in ran.err
    assert (ran.status, hub.commits, list(client.jobs())) == (1, [], [])


def test_a_slice_is_taken_of_a_saved_dataset_too(command):
    make(pages(1, 2))

    assert command("dataset", "in", "out", "--split", "train[1:]").status == 0
    assert list(load("out")["markdown"]) == [text_of(2)]


def test_a_push_keeps_the_rest_of_a_repository_and_its_card(command, hub):
    make(pages(1))
    assert command("dataset", "in", "first").status == 0
    hub.files = visible_files("first") | {"second/train-00007-of-00009.parquet": b"stale"}
    hub.files["README.md"] += b"\nWords of its author.\n"

    ran = command("dataset", "in", REPOSITORY, "--config", "second", "--create-pr")

    assert (ran.status, len(hub.commits)) == (0, 1), ran.err
    assert "exists and is public" in ran.err
    assert ran.out.strip().endswith("/discussions/1")
    write({f"clone/{name}": content for name, content in hub.files.items()})
    assert [len(load("clone", config)) for config in ("default", "second")] == [1, 1]
    assert b"Words of its author." in hub.files["README.md"]


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_dataset_from_the_hub_may_name_only_files_that_were_downloaded(
    command, hub, tmp_path, is_nested
):
    import datasets

    def run_on_a_dataset_that_names(path):
        write({path: pages(2)[0]})
        cell, kind = {"bytes": None, "path": str(tmp_path / path)}, datasets.Image()
        rows = datasets.Dataset.from_dict(
            {"image": pages(1), "more": [[{"inner": cell}] if is_nested else cell]},
            datasets.Features(
                image=datasets.Value("binary"),
                more=datasets.List({"inner": kind}) if is_nested else kind,
            ),
        )
        pq.write_table(rows.data.table, "train.parquet")
        hub.files = {"train.parquet": Path("train.parquet").read_bytes()}
        return command("dataset", REPOSITORY, "out")

    assert run_on_a_dataset_that_names(".hub/own.tif").status == 0
    assert "not its own" in run_on_a_dataset_that_names(".hub/../private.tif").err
