"""Garage on a real disk of 200 MB, which the test fills."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill_core.storage.object_keys import source_key
from tests.support.deployment import Deployment
from tests.support.disks import MIB, fill, tmpfs
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import expected_markdown, numbered_document, read_number
from tests.support.servers import running_servers
from tests.support.tenant import Tenant, problem
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

RESERVE = 50 * MIB


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("full")
    (path / "stack.json").write_text('{"layout": 1, "secrets": {}, "ports": {}}')
    with (
        tmpfs(path / "s3", 200) as disk,
        running_servers(path) as servers,
        ScriptedServer(script=read_number) as model,
        Deployment(servers, path / "site") as site,
    ):
        site.disk, site.model = disk, model
        site.start_api()
        site.start_coordinator()
        site.wait_for_api()
        yield site


@pytest.fixture
def tenant(site):
    with site.new_tenant() as tenant:
        yield tenant
    (site.disk / "ballast").unlink(missing_ok=True)


def disk_finding(site):
    findings = json.loads(site.run("doctor", "--json").stdout)
    return next(finding for finding in findings if finding["check"] == "disk")


def test_new_work_is_refused_first_then_accepted_work_waits_and_all_goes_on_when_there_is_room(
    site, tenant
):
    early = tenant.submit(numbered_document(3))
    doomed = tenant.submit(numbered_document(1), model="olmocr-2")

    fill(site.disk, leaving=RESERVE * 3 // 4)
    refusal = tenant.upload(numbered_document(2))
    assert problem(refusal) == (503, "unavailable")
    assert "disk is nearly full" in refusal.text
    finding = disk_finding(site)
    assert (finding["status"], str(site.disk) in finding["detail"]) == ("failed", True)
    # Like one on another host, this worker cannot measure the disk.
    worker = site.start_worker(site.model, data_disks="")
    assert tenant.wait(early)["status"] == "succeeded"

    worker.kill()
    (site.disk / "ballast").unlink()
    late = tenant.submit(numbered_document(3, 11))
    fill(site.disk, leaving=RESERVE // 4)
    wait_until(lambda: site.database.one("SELECT * FROM deployment").disk_full_until)
    assert tenant.markdown(early) == expected_markdown([1, 2, 3])
    assert tenant.delete(f"/v1/jobs/{doomed}").ok
    assert not site.objects(doomed)
    worker.start()
    wait_until(lambda: "disk is nearly full" in worker.log, what="the worker to wait")
    assert tenant.job(late)["page_counts"]["succeeded"] == 0

    (site.disk / "ballast").unlink()
    assert tenant.wait(late)["status"] == "succeeded"
    assert "Text of page 13." in tenant.markdown(late)
    assert tenant.convert(numbered_document(2, 21))["status"] == "succeeded"


def test_uploads_that_together_exceed_the_disk_are_kept_whole_or_refused(site, tenant):
    documents = [numbered_document(1) + random.Random(n).randbytes(12 * MIB) for n in range(12)]
    fill(site.disk, leaving=2 * RESERVE)

    def upload(document):
        with Tenant(site.url, tenant.name, tenant.key) as own:
            return own.upload(document, model="olmocr-2")

    with ThreadPoolExecutor(6) as threads:
        replies = [upload(documents[0]), *threads.map(upload, documents[1:])]

    assert {reply.status_code for reply in replies} == {202, 503}
    assert shutil.disk_usage(site.disk).free > RESERVE // 3
    for document, reply in zip(documents, replies, strict=True):
        if reply.ok:
            stored = site.storage.open(source_key(reply.json()["id"], 0))
            assert b"".join(stored.chunks) == document


def test_a_replay_gets_the_first_job_or_batch_back_within_the_reserve(site, tenant, peer):
    document = numbered_document(1) + random.Random(0).randbytes(9 * MIB)
    requests = [
        {"url": "/v1/jobs", "files": {"file": document}, "data": {"model": "olmocr-2"}},
        {"url": "/v1/jobs", "json": {"url": f"{peer.url}/a.tif"}},
        {"url": "/v1/batches", "json": {"urls": [f"{peer.url}/a.tif"]}},
    ]

    def send(keys):
        return [
            tenant.post(**request, headers={"Idempotency-Key": key})
            for request, key in zip(requests, keys, strict=True)
        ]

    first = [reply.json()["id"] for reply in send("abc")]
    fill(site.disk, leaving=RESERVE // 4)

    assert [reply.json().get("id") for reply in send("abc")] == first
    assert [reply.status_code for reply in send("bad")] == [422, 422, 503]
    assert [reply.status_code for reply in send("xyz")] == [503, 503, 503]


def waits_for(tenant, job_id, code):
    wait_until(lambda: (tenant.job(job_id)["waiting_for"] or {}).get("code") == code, what=code)


def test_a_url_is_not_asked_for_until_there_is_room(site, tenant, peer):
    peer.routes["/once.tif"] = numbered_document(1)
    site.coordinator.kill()
    job_id = tenant.submit(url=f"{peer.url}/once.tif", model="olmocr-2")
    fill(site.disk, leaving=RESERVE * 3 // 4)
    site.coordinator.start()

    waits_for(tenant, job_id, "storage_unavailable")
    assert not peer.calls
    (site.disk / "ballast").unlink()

    wait_until(lambda: tenant.job(job_id)["page_counts"]["total"])
    assert len(peer.calls) == 1


def test_a_download_that_never_fits_is_tried_a_few_times_and_fails(site, tenant, peer):
    peer.routes["/large.tif"] = numbered_document(1) + random.Random(0).randbytes(20 * MIB)
    fill(site.disk, leaving=RESERVE + 10 * MIB)
    job_id = tenant.submit(url=f"{peer.url}/large.tif")

    waits_for(tenant, job_id, "retrying")
    wait_until(
        lambda: site.database.row(
            """UPDATE jobs SET stage_failures = 100, stage_due_at = now()
               WHERE public_id = :id AND lease_expires_at IS NULL RETURNING id""",
            id=job_id,
        )
    )

    error = tenant.wait(job_id)["error"]
    assert (error["code"], "disk is nearly full" in error["detail"]) == ("fetch_failed", True)
