"""Input past a limit, and the sweeps, on a Pagemill whose limits are small."""

import hashlib
import itertools
import json
import socket
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from PIL import Image

from pagemill_core.storage import object_keys
from pagemill_worker.coordinator.sweeps.orphan_sweep import sweep_orphans
from tests.support.deployment import Deployment
from tests.support.documents import drawn_pdf, image_file, text_picture
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import numbered_document
from tests.support.tenant import problem
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer, hang, trickle

MEGABYTE = 10**6
PAGE = numbered_document(1)
FORM_START = b'--B\r\nContent-Disposition: form-data; name="file"\r\n\r\n%PDF-1.7\n'


@pytest.fixture(scope="module")
def strict(servers, tmp_path_factory):
    limits = {
        "max_document_bytes": 20 * MEGABYTE,
        "max_json_bytes": MEGABYTE,
        "max_pages": 8,
        "max_waiting_pages": 6,
        "max_megapixels": 4,
        "fetch_timeout_seconds": 2,
        "webhook_timeout_seconds": 0.5,
        "upload_timeout_seconds": 4,
        "render_timeout_seconds": 5,
    }
    with (
        ScriptedServer() as gpu,
        Deployment(servers, tmp_path_factory.mktemp("limits"), **limits) as deployment,
    ):
        yield deployment.start(gpu)


@pytest.fixture
def tenant(strict):
    return strict.new_tenant()


def refusal_of(strict, tenant, framing, pieces):
    """Sends a form until the server stops listening. Returns its reply and the bytes sent."""
    head = (
        f"POST /v1/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {tenant.key}\r\n"
        f"Content-Type: multipart/form-data; boundary=B\r\n{framing}\r\n\r\n"
    )
    sent = 0
    with socket.create_connection(("127.0.0.1", strict.port), timeout=60) as connection:
        connection.sendall(head.encode())
        with suppress(ConnectionError):
            for piece in pieces:
                connection.sendall(b"%x\r\n%b\r\n" % (len(piece), piece))
                sent += len(piece)
        return connection.recv(65536).decode(), sent


def test_a_declared_size_past_the_limit_is_refused_before_any_of_the_body(strict, tenant):
    reply, _ = refusal_of(strict, tenant, f"Content-Length: {2**40}", [])

    assert reply.startswith("HTTP/1.1 413")


@pytest.mark.parametrize(
    ("beginning", "statuses"),
    [
        (FORM_START, ("413", "408")),
        (FORM_START.replace(b"%PDF-1.7", b"\x7fELF\2\1\1\0\0"), ("415",)),
        (FORM_START.replace(b'"file"', b'"reference"'), ("413",)),
        (b"--B\r\nX-Header: ", ("422",)),
    ],
    ids=["document", "no document", "option", "header"],
)
def test_an_endless_upload_is_cut_off_and_leaves_nothing(strict, tenant, beginning, statuses):
    endless = itertools.chain([beginning], itertools.repeat(b"x" * 65536, 5000))

    reply, sent = refusal_of(strict, tenant, "Transfer-Encoding: chunked", endless)

    assert reply.split()[1] in statuses
    assert sent < 60 * MEGABYTE
    parts = strict.s3.list_multipart_uploads(Bucket=strict.bucket, Prefix=strict.storage.root)
    assert not parts.get("Uploads")


@pytest.mark.slow
def test_a_stalled_upload_is_cut_off(strict, tenant):
    reply, _ = refusal_of(strict, tenant, "Transfer-Encoding: chunked", [FORM_START])

    assert reply.startswith("HTTP/1.1 408")


def test_oversized_json_metadata_and_page_counts_are_refused(tenant):
    metadata = json.dumps({"a": "x" * 16 * 1024})

    assert problem(tenant.post("/v1/jobs", json={"base64": "A" * MEGABYTE})) == (413, "too_large")
    assert problem(tenant.upload(PAGE, metadata=metadata)) == (413, "too_large")
    assert tenant.convert(numbered_document(9))["error"]["code"] == "too_many_pages"
    assert tenant.convert(numbered_document(9), pages="9")["status"] == "succeeded"


def test_a_tenant_with_too_many_waiting_pages_is_told_to_come_back(strict, tenant):
    waiting = {"model": "olmocr-2", "headers": {"Idempotency-Key": "k"}}
    job_id = tenant.submit(numbered_document(6), **waiting)
    tenant.wait_for_counts(job_id, pending=6)

    reply = tenant.upload(PAGE)

    assert problem(reply) == (429, "rate_limited")
    assert int(reply.headers["Retry-After"]) > 0
    assert tenant.submit(numbered_document(6), **waiting) == job_id
    assert strict.new_tenant().upload(PAGE).status_code == 202
    tenant.post(f"/v1/jobs/{job_id}/cancel")
    assert tenant.upload(PAGE).status_code == 202


@pytest.mark.slow
def test_a_batch_admits_its_jobs_as_room_appears_and_leaves_room_for_others(tenant):
    with WebPeer() as peer:
        peer.routes["/a"] = PAGE
        body = {"urls": [f"{peer.url}/a"] * 8, "model": "olmocr-2"}
        path = tenant.post("/v1/batches", json=body).headers["Location"]
        wait_until(lambda: tenant.read(path)["page_counts"]["pending"] == 3)

        assert tenant.convert(PAGE)["status"] == "succeeded"
        assert tenant.read(path)["job_counts"]["total"] == 3
        tenant.post(f"{path}/cancel")
        tenant.post(f"{path}/retry", json={"model": "lightonocr-2"})
        assert tenant.read(path, wait=100)["job_counts"]["succeeded"] == 8


def flood(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n%PDF-1.7\n")
    for _ in range(5000):
        handler.wfile.write(b"x" * 65536)


def test_downloads_and_webhooks_are_capped_in_size_and_in_total_time(tenant):
    with WebPeer() as peer:
        peer.routes = {
            "/hang": hang,
            "/headers": trickle(b"HTTP/1.0 200 OK\r\nX: "),
            "/body": trickle(b"HTTP/1.0 200 OK\r\n\r\n%PDF-1.7\n"),
            "/flood": flood,
        }
        hook = f"{peer.url}/headers"
        ids = [tenant.submit(url=peer.url + path, webhook_url=hook) for path in peer.routes]

        errors = [tenant.wait(job_id)["error"] for job_id in ids]
        log = wait_until(lambda: tenant.read(f"/v1/jobs/{ids[0]}/deliveries")["items"])

    assert {error["code"] for error in errors} == {"fetch_failed"}
    assert all("time allowed" in error["detail"] for error in errors[:3])
    assert (log[0]["succeeded"], "time allowed" in log[0]["error"]["detail"]) == (False, True)


def test_a_pixel_bomb_fails_alone(tenant):
    small = text_picture("Hello", (300, 100))
    bomb = Image.new("1", (8000, 8000), 1)
    document = image_file(
        small, "TIFF", save_all=True, append_images=[bomb, small], compression="tiff_deflate"
    )

    job = tenant.convert(document)

    assert [page["status"] for page in tenant.pages(job["id"])] == [
        "succeeded",
        "failed",
        "succeeded",
    ]
    error = tenant.page(job["id"], 2)["error"]
    assert (error["code"], "megapixel" in error["detail"]) == ("render_failed", True)
    assert problem(tenant.get(f"/v1/jobs/{job['id']}/pages/2/image")) == (409, "no_result")


def words(canvas):
    canvas.drawString(72, 700, "An ordinary page")


def minutes_of_drawing(canvas):
    """A few kilobytes that fill the page with a translucent shape a million times."""
    for level in range(3):
        canvas.beginForm(f"level{level}")
        for _ in range(100):
            if level:
                canvas.doForm(f"level{level - 1}")
            else:
                canvas.circle(300, 400, 290, fill=True)
        canvas.endForm()
    canvas.doForm("level2")


@pytest.mark.slow
def test_a_page_that_takes_minutes_to_render_fails_alone(tenant):
    job = tenant.convert(drawn_pdf(words, minutes_of_drawing, words))

    assert [page["status"] for page in tenant.pages(job["id"])] == [
        "succeeded",
        "failed",
        "succeeded",
    ]
    assert tenant.page(job["id"], 2)["error"]["code"] == "render_failed"


@pytest.mark.slow
def test_a_page_under_which_the_renderer_dies_each_time_fails_alone(strict, tenant):
    document = drawn_pdf(words, minutes_of_drawing)
    copy_name, worker = hashlib.sha256(document).hexdigest(), psutil.Process(strict.worker.pid)
    job_id = tenant.submit(document, pages="2")

    def kill_whoever_opens_it():
        for child in worker.children():
            with suppress(psutil.Error):
                if any(file.path.endswith(copy_name) for file in child.open_files()):
                    child.kill()
        return tenant.job(job_id)["finished_at"]

    wait_until(kill_whoever_opens_it)

    assert "crashed the decoder" in tenant.page(job_id, 2)["error"]["detail"]
    assert tenant.convert(document, pages="1")["status"] == "succeeded"


def test_a_job_past_its_retention_goes_with_its_objects(strict, tenant):
    old, new = (tenant.convert(PAGE)["id"] for _ in range(2))

    strict.database.rows("UPDATE jobs SET expires_at = now() WHERE public_id = :id", id=old)

    wait_until(lambda: not strict.objects(old))
    assert [job["id"] for job in tenant.read("/v1/jobs")["items"]] == [new]
    assert tenant.markdown(new)


def test_the_sweep_takes_old_orphans_and_abandoned_uploads_and_nothing_else(strict, tenant):
    job_id = tenant.convert(PAGE)["id"]
    owned, storage = strict.objects(job_id), strict.storage
    orphans = [object_keys.page_key(job_id, 1, 99), object_keys.source_key("job_never", 0)]
    for key in orphans:
        storage.put(key, b"left behind", "text/plain")
    strict.s3.create_multipart_upload(Bucket=strict.bucket, Key=storage.root + orphans[1])

    def leftovers():
        uploads = strict.s3.list_multipart_uploads(Bucket=strict.bucket, Prefix=storage.root)
        return sum(storage.notes(key) is not None for key in orphans) + len(
            uploads.get("Uploads", [])
        )

    def sweep(grace):
        settings = SimpleNamespace(lease_seconds=0, orphan_grace_seconds=grace)
        services = SimpleNamespace(database=strict.database, storage=storage, settings=settings)
        for _ in range(3):
            strict.database.rows("UPDATE deployment SET orphan_sweep_due_at = now()")
            sweep_orphans(services)

    sweep(grace=3600)
    assert leftovers() == 3
    wait_until(lambda: sweep(grace=0.001) or not leftovers())
    assert strict.objects(job_id) == owned
