"""The command takes values as people type and paste them."""

import json

import pytest

import pagemill
from tests.support.files import write
from tests.support.numbered_pages import expected_markdown, numbered_document

PAGE = numbered_document(1)


def test_an_empty_filter_does_not_list_every_job(client, command):
    client.submit(PAGE)

    with pytest.raises(pagemill.ApiError, match="reference: it is empty"):
        list(client.jobs(reference=""))
    listed = command("jobs", "--batch", "")
    assert (listed.status, listed.out) == (1, "")


def test_flags_are_read_in_any_case_and_with_any_padding(client, command, model):
    write({"a.tif": numbered_document(3)})
    flags = ["--priority", "High", "--text-layer", " auto ", "--model", "LightOnOCR-2"]

    done = command("convert", "a.tif", *flags, "--pages", "1—2,", "--temperature", "0,5")

    assert (done.status, done.out) == (0, expected_markdown([1, 2]))
    assert model.requests[-1].temperature == 0.5
    (job,) = json.loads(command("jobs", "--status", "Succeeded", "--json").out)
    assert job["priority"] == "high"
    assert command("submit", "a.tif", "--priority", "urgent").status == 2


def test_a_list_of_urls_saved_on_windows_names_its_outputs_like_any_other(
    client, command, peer, tmp_path
):
    peer.routes["/a.tif"] = PAGE

    assert command("convert", f"\ufeff{peer.url}/a.tif\r", "-o", "out").status == 0

    assert [path.name for path in tmp_path.glob("out/*/*.md")] == ["a.tif.md"]


def test_a_pasted_prefix_makes_a_batch_and_its_pasted_id_deletes_it(
    client, command, tenant, folder
):
    folder.grant(tenant)
    folder.put("a.tif", PAGE)

    batch_id = command("submit", f"{folder.url}\r").out.strip()

    assert command("delete", f" {batch_id}\r").status == 0
    assert (batch_id[:6], [*client.batches.list()]) == ("batch_", [])
