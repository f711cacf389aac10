"""The tables that `pagemill dataset` reads come back with every value as it was written."""

import csv
import gzip
import io
import json
import random
import zipfile
from pathlib import Path

import pytest

from tests.cli.commands.dataset_files import load, pages
from tests.cli.commands.hub import REPOSITORY
from tests.support.files import write
from tests.support.numbered_pages import text_of

pytestmark = pytest.mark.usefixtures("hub")

CELLS = {
    "code": ["00123", "7"],
    "country": ["NA", "None"],
    "phone": ["+4930123", None],
    "id": ["12345678901234567891", None],
    "price": ["1.50", "1e3"],
    "flag": ["TRUE", "false"],
    "note": [' a, "b"; c\r\nd ', "é"],
}
VALUES = {
    "day": ["2024-01-02", "2024-01-02T03:04:05+02:00"],
    "id": [2**63 - 1, None],
    "share": [0.12345678901234568, 1],
    "code": ["00123", 7],
    "flag": [1.5, True],
    "box": [{"at": "2024-01-02", "sides": [1, 2]}, {"at": None, "sides": []}],
    "extra": [{}, {"a": "123"}],
}


def delimited(names_column, delimiter=","):
    text = io.StringIO()
    columns = {names_column: ["a.tif", "b.tif"], **CELLS}
    csv.writer(text, delimiter=delimiter).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def records(names_column):
    columns = {names_column: ["a.tif", "b.tif"], **VALUES}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def json_lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def with_images(files):
    return files | dict(zip(("a.tif", "b.tif"), pages(1, 2), strict=True))


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


def spelled(rows, names):
    """So that true is not 1."""
    return json.dumps({name: list(rows[name]) for name in names}, default=repr)


def expected(columns):
    return spelled(columns | {"share": [*map(float, VALUES["share"])]}, columns)


def read(place, split="train", column="image"):
    from pagemill_cli.dataset.loading import load

    return load(place, None, split, column, pytest.fail)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("source", "name", "content", "columns"),
    [
        ("in/t.csv", "t.csv", delimited("image"), CELLS),
        ("in/T.CSV", "T.CSV", b"\xef\xbb\xbf" + delimited("image", ";"), CELLS),
        ("in/t.jsonl", "t.jsonl", json_lines(records("image")), VALUES),
        ("in", "metadata.csv", delimited("file_name"), CELLS),
        ("in", "metadata.jsonl", json_lines(records("file_name")), VALUES),
    ],
    ids=["csv", "excel", "jsonl", "metadata.csv", "metadata.jsonl"],
)
def test_the_other_columns_are_saved_as_they_came(command, source, name, content, columns):
    write({f"in/{file}": data for file, data in with_images({name: content}).items()})

    ran = command("dataset", source, "out")

    assert ran.status == 0, ran.err
    assert list(load("out")["markdown"]) == [text_of(1), text_of(2)]
    assert spelled(load("out"), columns) == expected(columns)


@pytest.mark.usefixtures("client")
def test_a_dataset_on_the_hub_keeps_its_values_and_brings_its_images(command, hub):
    hub.files = with_images({"metadata.csv": delimited("file_name")})

    ran = command("dataset", REPOSITORY, "out")

    assert ran.status == 0, ran.err
    Path(".hub").rename("gone")
    rows = load("out")
    assert spelled(rows, CELLS) == expected(CELLS)
    assert (rows[1]["markdown"], rows[1]["image"].size) == (text_of(2), (202, 80))


@pytest.mark.usefixtures("client")
def test_a_path_may_be_typed_with_spaces_or_backslashes(command):
    write({"in/x/a.tif": pages(1)[0], "in/t.csv": b"image,n\r\n x\\a.tif ,1\r\n"})

    assert command("dataset", "in/t.csv", "out").status == 0
    assert (load("out")[0]["image"], load("out")[0]["markdown"]) == (" x\\a.tif ", text_of(1))


@pytest.mark.parametrize(
    ("files", "columns"),
    [
        ({"t.tsv": delimited("image", "\t")}, CELLS),
        ({"train.CSV": delimited("image", ";"), "test.csv": b"image\nc.tif"}, CELLS),
        ({"t.csv.gz": gzip.compress(delimited("image"))}, CELLS),
        ({"t.csv": delimited("image"), "README.md": b"---\nlicense: mit\n---\n"}, CELLS),
        ({"t.json": json.dumps(records("image"), indent=2).encode()}, VALUES),
        (with_images({"Metadata.TSV": delimited("file_name", "\t")}), CELLS),
        (with_images({"metadata.csv": delimited("file_name"), "README.md": b"---\n---\n"}), CELLS),
        ({"all.zip": zipped(with_images({"metadata.csv": delimited("file_name")}))}, CELLS),
    ],
    ids=["tsv", "splits", "gzip", "card", "json", "Metadata.TSV", "card and metadata", "zip"],
)
def test_so_are_those_of_a_folder(files, columns):
    write({f"in/{name}": content for name, content in files.items()})

    assert spelled(read("in"), columns) == expected(columns)


def test_an_integer_beyond_64_bits_keeps_every_digit():
    write({"t.jsonl": json_lines([{"id": 10**22 + 1, "mixed": 2**53 + 1}, {"mixed": 0.5}])})

    assert read("t.jsonl")[0] == {"id": "10000000000000000000001", "mixed": 2**53 + 1}


def test_a_sample_never_replaces_the_table_of_the_only_configuration(command):
    card = b"---\nconfigs:\n- {config_name: en, data_files: t.csv}\n---\n"
    write({"set/README.md": card, "set/t.csv": delimited("image")})

    ran = command("dataset", "set", "set", "--config", "en", "--max-samples", "1")

    assert "would replace" in ran.err


def test_a_split_without_documents_is_named(command):
    write({"in/a.tif": pages(1)[0]})

    assert "The split test has no rows" in command("dataset", "in", "out", "--split", "test").err


def test_the_types_that_a_card_declares_stand():
    card = b"---\ndataset_info:\n  features:\n  - {name: count, dtype: int32}\n---\n"
    write({"in/README.md": card, "in/t.csv": b"count\n12\n"})

    assert read("in")[:] == {"count": [12]}


@pytest.mark.parametrize(
    "text",
    [
        "image,code\na.tif,001,\nb.tif,,\n",
        "image,code,\na.tif,001,\nb.tif\n",
        "sep=;\nimage;code\na.tif;001\nb.tif;\n",
        "Scans of May;\n\nimage;code\na.tif;001\n;\nb.tif;\n;\n",
        'image, code\na.tif, "001"\nb.tif, \n',
        " image |code \ra.tif|001\rb.tif|\r",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text):
    write({"t.csv": text.encode()})

    assert read("t.csv")[:] == {"image": ["a.tif", "b.tif"], "code": ["001", None]}


def test_columns_without_a_name_or_with_the_same_one_are_all_kept():
    write({"t.csv": b",image,n,n,n.1\n0,a.tif,1,2,3\n"})

    row = {"Unnamed: 0": "0", "image": "a.tif", "n": "1", "n.2": "2", "n.1": "3"}
    assert read("t.csv")[0] == row


def test_whatever_a_writer_of_csv_writes_is_read_back():
    from pagemill_cli.dataset.delimited import read_delimited

    chance = random.Random(11)
    for _ in range(500):
        names = ["image", *chance.sample(["a,b", "c;d", "e|f", "g\th", "i"], chance.randrange(4))]
        chance.shuffle(names)
        rows = [
            {
                name: "".join(chance.choices(',;|\t"\r\n 0é', k=chance.randrange(5)))
                for name in names
            }
            | {"image": f"{number}.tif"}
            for number in range(3)
        ]
        text = io.StringIO()
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.DictWriter(text, names, delimiter=chance.choice(",;\t|"), quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)

        found = read_delimited(text.getvalue(), "image")
        assert [{name: cell or "" for name, cell in row.items()} for row in found] == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"image,price\na.tif,1\nb.tif,1,50\n", "line 3 has more cells"),
        ("t.csv", b'image,note\na.tif,"open\nb.tif,x\n', "line 2 has a stray or unclosed quote"),
        ("t.csv", "image,note\na.tif,é\n".encode("cp1252"), "t.csv is not in UTF-8"),
        ("t.jsonl", b'{"image": "a.tif"}\n{image}\n', "line 2 is not JSON"),
        ("metadata.csv", b"scan\na.tif\n", "no rows with a file_name"),
        ("metadata.csv", b"file_name\n../private.tif\n", "outside its folder"),
        ("metadata.csv", b"file_name\n/private.tif\n", "outside its folder"),
    ],
)
def test_a_table_that_is_not_clear_is_refused_with_the_cause(command, name, content, message):
    write({"in/a.tif": pages(1)[0], f"in/{name}": content})

    ran = command("dataset", "in" if "metadata" in name else f"in/{name}", "out")

    assert (ran.status, message in ran.err) == (1, True), ran.err


@pytest.mark.usefixtures("client")
def test_metadata_above_the_splits_serves_them_and_says_what_it_leaves_out(command):
    write({f"in/{name}.tif": pages(1)[0] for name in ("train/a", "test/b", "test/c")})
    write({"in/metadata.csv": b"file_name,code\ntrain/a.tif,01\ntest\\b.tif,02\n"})

    ran = command("dataset", "in", "out", "--split", "test")

    assert "leaves out 1 of the documents, first test/c.tif" in ran.err
    assert list(load("out", split="test")["code"]) == ["02"]


def test_metadata_may_name_several_files_in_a_row():
    row = {"back_file_name": "a.tif", "file_names": ["a.tif", "b.tif"]}
    write({f"in/{n}": c for n, c in with_images({"metadata.jsonl": json_lines([row])}).items()})

    (found,) = read("in", column="back")
    assert [image.width for image in (found["back"], *found["images"])] == [201, 201, 202]
