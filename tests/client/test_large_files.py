"""Uploads and downloads that do not pass through memory whole."""

import json
import os
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import pytest

import pagemill
from pagemill.testing import make_job
from tests.support.numbered_pages import expected_markdown, numbered_document

MEGABYTE, SIZE = 2**20, 24 * 2**20


@contextmanager
def flat_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < SIZE / 6
    finally:
        tracemalloc.stop()


def test_memory_stays_flat_both_ways(connect, peer, monkeypatch):
    received = []

    def take(handler):
        left = int(handler.headers["Content-Length"])
        received.append(left)
        while left:
            left -= len(handler.rfile.read(min(left, MEGABYTE)))
        handler.answer(201, make_job().model_dump_json().encode())

    def give(handler):
        handler.answer(200, Content_Length=SIZE)
        for _ in range(SIZE // MEGABYTE):
            handler.wfile.write(bytes(MEGABYTE))

    # The peer's own way keeps each body.
    monkeypatch.setattr("tests.support.web_peer._Handler.do_POST", take)
    peer.routes["/v1/jobs/job_1/markdown"] = give
    client = connect(peer.url, "key")
    client.submit(b"The first request loads modules.")

    with flat_memory():
        client.download("job_1", "large")
        client.submit("large")

    assert Path("large").stat().st_size == SIZE < received[1]


def test_a_result_is_saved_as_markdown_or_json(either_client):
    job = either_client.convert(numbered_document(2)).job

    either_client.download(job, "new/a.md")
    either_client.download(job.id, Path("new/a.json"), format="json")

    assert Path("new/a.md").read_text() == expected_markdown([1, 2])
    assert len(json.loads(Path("new/a.json").read_text())["pages"]) == 2
    with pytest.raises(ValueError, match="docx"):
        either_client.download(job, "a.docx", format="docx")
    os.mkfifo("pipe")
    with pytest.raises(OSError, match="regular file"):
        either_client.download(job, "pipe")


def test_a_cut_download_starts_again_and_never_replaces_the_file_with_a_part(connect, peer):
    bodies = [b"Wh", b"Whole", b"Cut"]
    peer.routes["/v1/jobs/job_1/markdown"] = lambda handler: handler.answer(
        200, bodies.pop(0), Content_Length=5
    )

    connect(peer.url, "key").download("job_1", "out/a.md")
    with pytest.raises(pagemill.Unreachable):
        connect(peer.url, "key", retry_seconds=0).download("job_1", "out/a.md")

    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"a.md": "Whole"}
