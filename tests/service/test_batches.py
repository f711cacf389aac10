"""Many documents as one order."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill_core.ledger.tenants import accounts
from pagemill_core.storage.bucket import LISTING_SIZE
from pagemill_core.storage.s3_urls import S3Url
from tests.support.folder import Folder
from tests.support.model_server import Hold, HttpError
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    number_of,
    numbered_document,
    read_number,
    text_of,
)
from tests.support.tenant import problem
from tests.support.waiting import wait_until


def submit(tenant, **body):
    reply = tenant.post("/v1/batches", json=body)
    assert reply.status_code == 202, reply.text
    assert reply.headers["Location"] == f"/v1/batches/{reply.json()['id']}"
    return reply.json()["id"]


def wait(tenant, batch_id):
    return tenant.read(f"/v1/batches/{batch_id}", wait=100)


def skipped(tenant, batch_id):
    items = tenant.read(f"/v1/batches/{batch_id}/skipped")["items"]
    return {item["name"]: item["code"] for item in items}


def jobs_of(tenant, batch_id):
    return {job["filename"]: job for job in tenant.read("/v1/jobs", batch=batch_id)["items"]}


@pytest.fixture
def scans(tenant, folder):
    """Two documents under `in/`, of pages 1-2 and of page 11."""
    folder.grant(tenant, write=True)
    folder.put("in/a.tif", numbered_document(2))
    folder.put("in/書類/b c.tif", numbered_document(1, first=11))
    return {"prefix": f"{folder.url}in", "output": f"{folder.url}out"}


def test_a_prefix_is_converted_into_its_mirror_with_one_webhook(tenant, folder, scans, peer):
    for name, data in {"in/program": b"\x7fELF", "in/empty.pdf": b"", "in/sub/": b""}.items():
        folder.put(name, data)
    folder.put("in-other/c.tif", numbered_document(1))

    batch = wait(tenant, submit(tenant, **scans, webhook_url=peer.url, metadata={"a": 1}))

    assert (batch["status"], batch["inputs"], batch["skipped"]) == ("succeeded", 4, 2)
    assert (batch["progress"], batch["metadata"]) == (1, {"a": 1})
    assert batch["job_counts"]["total"] == batch["job_counts"]["succeeded"] == 2
    assert batch["page_counts"]["total"] == batch["page_counts"]["succeeded"] == 3
    assert skipped(tenant, batch["id"]) == {
        "program": "unsupported_type",
        "empty.pdf": "empty_file",
    }
    assert folder.get("out/a.tif.md").decode() == expected_markdown([1, 2])
    assert text_of(11) in folder.get("out/書類/b c.tif.md").decode()
    assert {job["batch"] for job in jobs_of(tenant, batch["id"]).values()} == {batch["id"]}
    assert tenant.read("/v1/batches")["items"] == [batch]
    log = f"/v1/batches/{batch['id']}/deliveries"
    wait_until(lambda: tenant.read(log)["items"])
    (call,) = peer.calls
    event = call.verify(tenant.read("/v1/webhook-secret")["secret"])
    assert (event["type"], event["data"]) == ("batch.succeeded", batch)


def test_a_second_run_converts_only_what_is_missing_or_partial(tenant, model, folder, scans):
    scans["output"] = scans["prefix"]
    model.script = except_pages({2: HttpError(400)})
    assert wait(tenant, submit(tenant, **scans))["status"] == "partial"
    model.script = read_number
    model.requests.clear()

    batch = wait(tenant, submit(tenant, **scans))

    assert skipped(tenant, batch["id"]) == {"書類/b c.tif": "already_converted"}
    assert folder.get("in/a.tif.md").decode() == expected_markdown([1, 2])
    assert list(map(number_of, model.requests)) == [2]


def test_an_output_of_some_pages_stands_only_for_those_pages(tenant, folder, scans):
    def converted(**options):
        return wait(tenant, submit(tenant, **scans, **options))["job_counts"]["succeeded"]

    assert [converted(pages="1"), converted(pages="1")] == [2, 0]
    assert [converted(), converted(pages="1")] == [2, 0]
    assert folder.get("out/a.tif.md").decode() == expected_markdown([1, 2])


def test_urls_get_outputs_of_their_own_within_a_batch_and_across_batches(tenant, folder, peer):
    folder.grant(tenant, write=True)
    peer.routes = dict.fromkeys(("/a/x.tif", "/b/x.tif", "/a//x.tif", "/get"), numbered_document(1))

    first, second = (
        wait(tenant, submit(tenant, urls=[peer.url + path for path in paths], output=folder.url))
        for paths in (
            ("/a/x.tif?s=1", "/a//x.tif", "/get?id=1"),
            ("/a/x.tif?s=2", "/b/x.tif", "/get?id=2"),
        )
    )

    assert skipped(tenant, second["id"]) == {"127.0.0.1/a/x.tif": "already_converted"}
    assert (first["job_counts"]["succeeded"], second["job_counts"]["succeeded"]) == (3, 2)
    assert len([name for name in folder.names() if name.endswith(".md")]) == 5


def test_a_batch_without_any_document_is_no_success(tenant, folder):
    folder.grant(tenant)
    folder.put("notes/a.txt", b"\x7fELF")

    for prefix in ("mistyped", "notes"):
        batch = wait(tenant, submit(tenant, prefix=folder.url + prefix))
        assert (batch["status"], batch["error"]["code"]) == ("failed", "no_documents")


def test_retrying_one_of_its_jobs_reopens_the_batch(tenant, model, scans):
    model.script = except_pages({2: HttpError(400)})
    batch = wait(tenant, submit(tenant, **scans))
    model.script = read_number

    tenant.post(f"/v1/jobs/{jobs_of(tenant, batch['id'])['a.tif']['id']}/retry")

    assert batch["status"] == "partial"
    assert wait(tenant, batch["id"]).items() >= {"status": "succeeded", "revision": 2}.items()


def test_a_batch_says_what_it_waits_for(tenant, scans):
    path = f"/v1/batches/{submit(tenant, **scans, model='olmocr-2')}"

    assert tenant.read(path)["waiting_for"]["code"] == "no_worker"
    assert tenant.post(f"{path}/cancel").json()["waiting_for"] is None


def test_cancel_and_retry_act_on_the_whole_batch(tenant, model, folder, scans, peer):
    model.script = except_pages({2: Hold(threading.Event())})
    batch_id = submit(tenant, **scans, webhook_url=peer.url)
    wait_until(lambda: tenant.read(f"/v1/batches/{batch_id}")["progress"] == 0.75)
    wait_until(lambda: tenant.read(f"/v1/batches/{batch_id}")["job_counts"]["succeeded"])
    wait_until(lambda: model.in_flight)
    assert problem(tenant.post(f"/v1/batches/{batch_id}/retry")) == (409, "invalid_state")

    cancelled = tenant.post(f"/v1/batches/{batch_id}/cancel").json()

    assert (cancelled["status"], cancelled["page_counts"]["cancelled"]) == ("cancelled", 1)
    wait_until(lambda: model.disconnects == 1)
    model.script = read_number
    retried = tenant.post(f"/v1/batches/{batch_id}/retry?wait=100")
    assert retried.status_code == 200
    assert retried.json().items() >= {"status": "succeeded", "revision": 2}.items()
    assert sorted(map(number_of, model.requests)) == [1, 2, 2, 11]
    assert folder.get("out/a.tif.md").decode() == expected_markdown([1, 2])
    types = {call.event["type"] for call in peer.wait_for_calls(2)}
    assert types == {"batch.cancelled", "batch.succeeded"}


@pytest.mark.parametrize("how", ["deleted", "expired"])
def test_a_batch_goes_with_its_jobs_and_objects_but_not_its_output(
    service, tenant, folder, scans, how
):
    batch_id = wait(tenant, submit(tenant, **scans))["id"]
    jobs = jobs_of(tenant, batch_id).values()
    assert all(service.objects(job["id"]) and job["expires_at"] is None for job in jobs)

    if how == "deleted":
        assert tenant.delete(f"/v1/batches/{batch_id}").status_code == 204
        assert problem(tenant.get(f"/v1/batches/{batch_id}")) == (404, "not_found")
        assert tenant.read("/v1/jobs")["items"] == []
    else:
        service.database.rows(
            "UPDATE batches SET expires_at = now() WHERE public_id = :id", id=batch_id
        )

    find = "SELECT 1 FROM batches WHERE public_id = :id"
    wait_until(lambda: not service.database.row(find, id=batch_id))
    assert not any(service.objects(job["id"]) for job in jobs)
    assert len(folder.names("out/")) == 4


def test_a_batch_needs_its_grants_and_fails_when_it_cannot_list(service, tenant, folder):
    def refusal(**body):
        return problem(tenant.post("/v1/batches", json=body))

    assert refusal(prefix=folder.url) == (422, "url_not_allowed")
    folder.grant(tenant)
    assert refusal(prefix=folder.url, output=folder.url) == (422, "url_not_allowed")
    assert (
        refusal() == refusal(prefix=folder.url, urls=[folder.url + "a"]) == (422, "invalid_option")
    )
    accounts.grant(
        service.database, tenant.name, S3Url.parse("s3://no-such-bucket"), writable=False
    )

    batch = wait(tenant, submit(tenant, prefix="s3://no-such-bucket"))

    assert (batch["status"], batch["error"]["code"]) == ("failed", "fetch_failed")


def test_a_replayed_batch_is_the_same_batch(tenant, scans):
    def post(**more):
        return tenant.post("/v1/batches", json=scans | more, headers={"Idempotency-Key": "k"})

    assert post().json()["id"] == post().json()["id"]
    assert problem(post(priority="low")) == (422, "idempotency_conflict")
    assert wait(tenant, post().json()["id"])["job_counts"]["total"] == 2


@pytest.mark.slow
def test_a_prefix_is_listed_to_its_end_however_many_listings_that_takes(deploy, tenants_bucket):
    service = deploy(max_waiting_pages=2).start()
    tenant, folder = service.new_tenant(), Folder(service, tenants_bucket)
    folder.grant(tenant)
    names = [f"{number:04}.tif" for number in range(2 * LISTING_SIZE + 1)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: folder.put(name, numbered_document(1)), names))

    path = f"/v1/batches/{submit(tenant, prefix=folder.url)}"

    assert wait_until(lambda: tenant.read(path)["inputs"]) == len(names)
    admitted = [job["filename"] for job in tenant.read("/v1/jobs")["items"]]
    waiting = service.database.rows("SELECT name FROM batch_inputs ORDER BY id")
    assert admitted + [row.name for row in waiting] == names


def test_commas_in_urls_do_not_count_as_values(tenant, peer):
    url = f"{peer.url}/{'1,[{' * 500}"

    tenant.delete(f"/v1/batches/{submit(tenant, urls=[url] * 30)}")

    for values in ([[]] * 40_000, ['"\\'] * 40_000, [""] * 100_000):
        assert problem(tenant.post("/v1/batches", json={"urls": values})) == (413, "too_large")
