"""The clients against the running service."""

import asyncio
import io
import os
import pickle
import threading
from pathlib import Path

import pytest

import pagemill
from pagemill import resources
from pagemill.discovery import NOTICE_FILE, Address, Notice, data_path
from pagemill.uploads import CHUNK_BYTES, Form
from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.service import posted
from tests.support.damage import lose_source, lose_text
from tests.support.documents import text_pdf
from tests.support.files import write
from tests.support.model_server import CutOff, Hold
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    numbered_document,
    read_number,
    text_of,
)

SENTENCE = "The mill stood by the river for sixty years, and then it was restored."


def test_a_document_may_be_a_path_bytes_a_file_a_pipe_or_a_url(either_client, peer):
    content, name = numbered_document(1), 'a "書類"; b%20.tif'
    write({name: content})
    peer.routes["/scan.tif"] = content
    embedded = io.BytesIO(b"not this" + content)
    embedded.seek(8)
    reading, writing = os.pipe()

    def fill_the_pipe():
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(content)

    threading.Thread(target=fill_the_pipe).start()
    with Path(name).open("rb") as file, os.fdopen(reading, "rb") as pipe:
        sources = [name, Path(name), file, content, embedded, pipe, f"{peer.url}/scan.tif"]
        documents = [either_client.convert(source) for source in sources]
        assert not file.closed

    assert {str(document) for document in documents} == {expected_markdown([1])}
    assert [d.job.filename for d in documents] == [name] * 3 + [None] * 3 + ["scan.tif"]


def test_an_upload_is_read_piece_by_piece_and_can_be_sent_again():
    file = io.BytesIO(bytes(5 * CHUNK_BYTES))
    form = Form(file, "a.pdf", {})

    positions = [file.tell() for _ in form.chunks()]

    assert positions[1:6] == [CHUNK_BYTES * count for count in range(1, 6)]
    assert sum(map(len, form.chunks())) == int(form.headers["Content-Length"])
    file.truncate(10)
    with pytest.raises(pagemill.Error, match="shrank"):
        list(form.chunks())


def test_an_async_file_and_a_key_of_two_lines_are_refused_before_anything_is_sent(connect, peer):
    class Upload:
        async def read(self): ...

    client = connect(peer.url, "key")

    with pytest.raises(TypeError, match="async file"):
        client.submit(Upload())
    with pytest.raises(ValueError, match="one line"):
        client.submit(b"%PDF-", idempotency_key="a\nb")
    assert peer.calls == []


def test_a_key_in_any_script_names_one_job(client):
    keys = ["書類 é", "書類 é\n", "書架 é"]

    first, same, other = (client.submit(numbered_document(1), idempotency_key=k).id for k in keys)

    assert first == same != other


def test_blocks_and_lines_are_typed_and_dump_as_they_were_sent(either_client, tenant, model):
    client = either_client
    model.script = lambda request: "## Mill\n\n| a |\n| - |\n| 1 |\n\n```c\nx\n```"
    job = client.convert(numbered_document(1)).job
    layered = client.convert(text_pdf([SENTENCE]), text_layer="auto").job

    heading, table, code = blocks = client.page(job, 1).blocks
    lines = client.lines(layered, 1)

    assert (heading.level, table.cells[1].text, code.language) == (2, "1", "c")
    sent = tenant.read(f"/v1/jobs/{job.id}/pages/1")["blocks"]
    assert [block.model_dump(mode="json") for block in blocks] == sent
    assert [word.text for line in lines for word in line.words] == SENTENCE.split()
    sent = tenant.read(f"/v1/jobs/{layered.id}/pages/1/lines")["lines"]
    assert [line.model_dump(mode="json") for line in lines] == sent
    assert {line.source for line in lines} == {"text_layer"}


def test_options_of_every_kind_reach_the_job(client, model):
    metadata = {"box": [1, "ü"]}

    job = client.convert(
        numbered_document(3), pages=range(2, 4), temperature=0.5, cache=False, metadata=metadata
    ).job

    assert (job.metadata, job.page_counts.total) == (metadata, 2)
    assert {request.temperature for request in model.requests} == {0.5}
    assert [page.markdown for page in client.pages(job)] == [text_of(2), text_of(3)]
    with pytest.raises(ValueError, match="empty"):
        client.submit(numbered_document(3), pages=[])


@pytest.mark.parametrize(
    ("document", "options", "kind", "code"),
    [
        (b"\x7fELF" * 8_000_000, {}, pagemill.ApiError, "unsupported_type"),
        (b"", {}, pagemill.ApiError, "empty_file"),
        (numbered_document(1), {"colour": "red"}, pagemill.ApiError, "invalid_option"),
        (text_pdf(["Secret"], password="sesame"), {}, pagemill.JobFailed, "password_required"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_carries_its_code(either_client, document, options, kind, code):
    with pytest.raises(kind) as raised:
        either_client.convert(document, **options)

    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.code, str(copy)) == (kind, code, str(raised.value))


def test_a_missing_page_is_an_error_unless_allowed_and_a_retry_mends_it(client, model):
    model.script = except_pages({2: CutOff("Half")})
    with pytest.raises(pagemill.JobFailed, match="1 of 2 pages") as raised:
        client.convert(numbered_document(2), idempotency_key="k")
    job = raised.value.job

    document = client.convert(numbered_document(2), idempotency_key="k", allow_partial=True)
    assert document.job.id == job.id
    assert "page 2 failed: truncated" in document.markdown

    model.script = read_number
    pages = {page.number: page.status for page in client.iter_pages(client.retry(job))}
    assert pages == {1: "succeeded", 2: "succeeded"}


def test_pages_arrive_as_they_finish(either_client, model):
    client, release = either_client, threading.Event()
    model.script = except_pages({1: Hold(release, text_of(1))})
    job = client.submit(numbered_document(2))

    pages = client.iter_pages(job)
    assert next(pages).markdown == text_of(2)
    seen = []
    with pytest.raises(TimeoutError) as raised:
        client.wait(job, timeout=0.05, on_progress=seen.append)
    assert (raised.value.id, seen[-1].page_counts.succeeded) == (job.id, 1)

    release.set()
    assert [page.number for page in pages] == [1]


def test_following_a_document_that_never_opens_raises(client):
    with pytest.raises(pagemill.JobFailed, match="corrupt_document"):
        list(client.iter_pages(client.submit(b"%PDF-1.7\nbroken")))


def test_the_client_takes_a_pasted_address_key_url_and_id(tenant, peer):
    peer.routes["/a.tif"] = numbered_document(1)

    with pagemill.Client(f"\ufeff{tenant.url}/\r\n", f"{tenant.key}\u200b") as client:
        job = client.convert(f"\ufeff {peer.url}/a.tif\r\n", priority="High").job

        assert client.markdown(f"{job.id}\r\n") == expected_markdown([1])


def test_a_document_that_lost_a_page_as_it_was_read_does_not_pass_for_whole(client, service):
    def lose_a_page(job):
        if job.is_final and job.revision == 1:
            lose_text(service, job.id, 2)
            lose_source(service, job.id)

    write({"a.tif": numbered_document(2) + os.urandom(16)})

    with pytest.raises(pagemill.JobFailed, match="partial"):
        client.convert("a.tif", on_progress=lose_a_page)


def test_jobs_are_listed_cancelled_and_deleted(client, monkeypatch):
    monkeypatch.setattr("pagemill.transport.LONGEST_LISTING", 2)
    ids = [client.submit(numbered_document(1), model="olmocr-2").id for _ in range(3)]

    assert [job.id for job in client.jobs()] == ids[::-1]
    assert client.cancel(ids[0]).status == "cancelled"
    assert [job.id for job in client.jobs(status="cancelled", limit=5)] == ids[:1]
    client.delete(ids[0])
    for unknown in (ids[0], "../models", f"{ids[1]}?x"):
        with pytest.raises(pagemill.ApiError, match="not_found"):
            client.job(unknown)


def test_a_webhook_is_verified_and_an_altered_one_refused(client, peer):
    job = client.submit(numbered_document(1), webhook_url=peer.url)
    (call,), secret = peer.wait_for_calls(1), client.webhook_secret()

    webhook = pagemill.verify_webhook(call.body, call.headers, secret)

    assert (webhook.type, webhook.job.id, webhook.batch) == ("job.succeeded", job.id, None)
    for body, headers in [
        (call.body + b" ", call.headers),
        (call.body, {}),
        (call.body, call.headers | {"webhook-signature": "nonsense"}),
        (call.body, call.headers | {"webhook-timestamp": "1"}),
    ]:
        with pytest.raises(pagemill.InvalidWebhook):
            pagemill.verify_webhook(body, headers, secret)


def test_a_batch_is_submitted_followed_retried_and_deleted(client, tenant, folder, model):
    folder.grant(tenant, write=True)
    folder.put("in/a.tif", numbered_document(2))
    folder.put("in/program", b"\x7fELF")
    model.script = except_pages({2: CutOff("Half")})

    batch = client.batches.wait(client.batches.submit(f"{folder.url}in", output=f"{folder.url}out"))
    assert (batch.status, batch.job_counts.partial) == ("partial", 1)
    assert [(s.name, s.code) for s in client.batches.skipped(batch)] == [
        ("program", "unsupported_type")
    ]

    model.script = read_number
    assert client.batches.wait(client.batches.retry(batch)).status == "succeeded"
    assert folder.get("out/a.tif.md").decode() == expected_markdown([1, 2])
    assert [job.batch for job in client.jobs(batch=batch.id)] == [batch.id]
    client.batches.delete(batch)
    assert list(client.batches.list()) == []


def test_its_types_have_every_field_and_option_of_the_service(tenant):
    openapi = tenant.read("/openapi.json")
    schemas = openapi["components"]["schemas"]
    body = openapi["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]

    same = ("Job", "Batch", "Page", "Model", "PageCounts", "JobCounts", "Usage", "Line", "Word")
    for name in (*same, "Block", "Cell"):
        own = getattr(resources, name)
        assert set(schemas[name]["properties"]) <= set(own.model_fields), name
    options = set(body["schema"]["properties"]) - {"url", "base64", "file_id", "job_id"}
    assert options == set(pagemill.JobOptions.__annotations__)


def test_the_local_stack_is_found_and_its_key_goes_nowhere_else():
    with pytest.raises(pagemill.Error, match="pagemill up"):
        pagemill.Client()

    (data_path() / NOTICE_FILE).parent.mkdir(parents=True)
    with posted(data_path(), Notice(Address("http://127.0.0.1:1", "key"), None)):
        assert pagemill.Client().api_key == pagemill.Client("http://127.0.0.1:1/").api_key == "key"
        with pytest.raises(pagemill.Error, match="PAGEMILL_API_KEY"):
            pagemill.Client("http://127.0.0.1:2")
        for url in ("localhost:8080", "http://localhost:99999", "http://[::1", "http://"):
            with pytest.raises(pagemill.Error, match="must look like"):
                pagemill.Client(url, "key")


@pytest.mark.parametrize("asked", [{"model": "cpu"}, {"backend": "vllm"}, {"server": "http://x"}])
def test_a_local_client_does_not_take_a_running_service_for_another(tenant, asked):
    async def local_url(*arguments, **keywords):
        async with pagemill.AsyncClient.local(*arguments, **keywords) as client:
            return client.url

    with (
        DataDirectory.claim(data_path()),
        posted(data_path(), Notice(Address(tenant.url, tenant.key), temporary_for=None)),
    ):
        with pagemill.Client.local("lightonocr-2") as same:
            assert same.url == tenant.url
        assert asyncio.run(local_url("lightonocr-2")) == tenant.url
        with pytest.raises(pagemill.Error, match="pagemill up"):
            asyncio.run(local_url(**asked))
        with pytest.raises(pagemill.Error, match="pagemill up"), pagemill.Client.local(**asked):
            pass


def test_a_local_service_that_cannot_start_raises_the_clients_own_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PAGEMILL_DATA_DIR", str(tmp_path / "file"))

    with pytest.raises(pagemill.Error, match="setup: Cannot keep data"), pagemill.Client.local():
        pass
