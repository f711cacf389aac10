"""`submit`, `jobs`, `status`, `result`, `cancel`, `retry` and `delete`."""

import json

import pytest

from tests.support.files import write
from tests.support.model_server import CutOff
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    numbered_document,
    read_number,
    text_of,
)


def test_a_job_is_submitted_inspected_retried_read_and_deleted(client, command, model):
    write({"[b]a\u202e.tif": numbered_document(2)})
    model.script = except_pages({2: CutOff("Half")})
    job_id = command("submit", "[b]a\u202e.tif", "--metadata", '{"box": 1}').out.strip()

    shown = command("status", job_id, "--wait")
    assert shown.status == 1
    assert "page 2: truncated" in shown.out
    assert "[b]a\\u202e.tif" in shown.out
    assert command("jobs").out.splitlines()[1].split()[:3] == [job_id, "partial", "1/2"]
    assert json.loads(command("status", job_id, "--json").out)["metadata"] == {"box": 1}
    assert command("result", job_id).status == 1

    model.script = read_number
    (retried,) = json.loads(command("retry", job_id, "--temperature", "0.3", "--json").out)
    assert retried["revision"] == 2
    assert command("result", job_id).out == expected_markdown([1, 2])
    assert model.requests[-1].temperature == 0.3
    assert json.loads(command("result", job_id, "--json").out)["pages"][1]["markdown"] == text_of(2)

    assert command("delete", job_id).status == 0
    assert json.loads(command("jobs", "--json").out) == []


def test_a_job_says_that_it_holds_only_some_pages_or_an_earlier_reading(client, command, model):
    job = client.submit(numbered_document(3), pages="2")
    assert "only --pages 2" in command("status", job.id, "--wait").out
    assert "1/1 (only --pages 2)" in command("jobs").out

    model.script = except_pages({2: CutOff("Half")})
    command("retry", job.id, "--pages", "2")

    assert "Page 2 keeps its earlier reading" in command("status", job.id, "--wait").out
    assert "Page 2 keeps its earlier reading" in command("result", job.id).err


def test_one_refusal_does_not_stop_the_rest(client, command):
    write({"in/a.pdf": b"", "in/b/c.tif": numbered_document(1)})

    submitted = command("submit", "in", "--model", "olmocr-2", "--json")
    (job,) = json.loads(submitted.out)
    assert (submitted.status, job["filename"]) == (1, "b/c.tif")
    assert "in/a.pdf: empty_file" in submitted.err

    cancelled = command("cancel", "job_unknown", job["id"])
    assert (cancelled.status, client.job(job["id"]).status) == (1, "cancelled")
    assert "job_unknown: not_found" in cancelled.err


def test_a_prefix_makes_a_batch(client, command, tenant, folder):
    folder.grant(tenant, write=True)
    folder.put("in/a.tif", numbered_document(1))
    folder.put("in/program", b"\x7fELF")

    batch_id = command("submit", f"{folder.url}in/", "--output", f"{folder.url}out").out.strip()

    shown = command("status", batch_id, "--wait")
    assert shown.status == 0
    assert "program: unsupported_type" in shown.out
    assert folder.get("out/a.tif.md").decode() == expected_markdown([1])
    assert batch_id in command("jobs", "--batches").out
    assert "invalid_state" in command("cancel", batch_id).err


def test_no_two_addresses_share_an_output(client, command, tenant, folder, peer):
    folder.grant(tenant, write=True)
    peer.routes = dict.fromkeys(("/2023/a.tif", "/2024/a.tif", "/get"), numbered_document(1))
    urls = [peer.url + path for path in ("/2023/a.tif", "/2024/a.tif", "/get?id=1", "/get?id=2")]

    for job_id in command("submit", *urls, "--output", folder.url).out.split():
        client.wait(job_id)

    assert len([name for name in folder.names() if name.endswith(".md")]) == 4


@pytest.mark.parametrize("verb", ["status", "result", "cancel", "retry", "delete"])
def test_an_empty_id_is_named_so(client, command, verb):
    ran = command(verb, "")

    assert ran.status == 1
    assert "'' is not an id" in ran.err


def test_without_a_service_it_says_how_to_get_one(command):
    ran = command("jobs")

    assert ran.status == 78
    assert "pagemill up" in ran.err


def test_a_service_that_cannot_be_started_for_the_call_says_why(command, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PAGEMILL_DATA_DIR", str(tmp_path / "file"))

    finished = command("convert", "file")

    assert finished.status == 78
    assert finished.err.startswith("pagemill: Cannot keep data")
