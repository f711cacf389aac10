"""Redis, Postgres, S3 and the coordinator, each lost in the middle of a job."""

import threading

import pytest

from tests.support.deployment import Deployment
from tests.support.model_server import Hold, ScriptedServer
from tests.support.numbered_pages import expected_markdown, numbered_document, read_number
from tests.support.servers import running_servers
from tests.support.tenant import problem
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer, hang

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gpu():
    with ScriptedServer(script=read_number) as server:
        yield server


@pytest.fixture(scope="module")
def own(gpu, tmp_path_factory):
    """A Pagemill on servers that nobody else uses."""
    directory = tmp_path_factory.mktemp("outages")
    with (
        running_servers(directory / "servers") as servers,
        Deployment(servers, directory, webhook_retry_seconds="3600") as deployment,
    ):
        yield deployment.start(gpu)


@pytest.mark.parametrize("name", ["postgres", "s3"])
def test_an_outage_refuses_submissions_and_costs_no_attempt_and_no_inference(own, gpu, name):
    tenant, release, server = own.new_tenant(), threading.Event(), getattr(own.servers, name)
    gpu.requests.clear()
    gpu.script = lambda request: Hold(release, read_number(request))
    job_id = tenant.submit(numbered_document(10))
    tenant.wait_for_counts(job_id, running=6)
    wait_until(lambda: gpu.in_flight == 4)

    server.kill()
    release.set()
    wait_until(lambda: len(gpu.requests) == 6 and not gpu.in_flight)
    refusal, readiness = tenant.upload(numbered_document(1)), tenant.get("/readyz")
    server.start()

    assert problem(refusal) == problem(readiness) == (503, "unavailable")
    assert int(refusal.headers["Retry-After"]) > 0
    wait_until(lambda: tenant.get("/readyz").ok)
    assert tenant.wait(job_id)["status"] == "succeeded"
    assert tenant.markdown(job_id) == expected_markdown(range(1, 11))
    assert len(gpu.requests) == 10
    assert len(tenant.read("/v1/jobs")["items"]) == 1


def test_with_redis_down_jobs_are_accepted_and_finish_once_it_is_back_empty(own, gpu):
    tenant = own.new_tenant()
    gpu.script = read_number
    own.servers.redis.kill()

    job_id = tenant.submit(numbered_document(3))
    assert tenant.get("/readyz").ok
    own.servers.redis.start()

    assert tenant.wait(job_id)["status"] == "succeeded"


def test_a_new_coordinator_takes_over_a_download_and_keeps_the_webhook_schedule(own, gpu):
    tenant = own.new_tenant()
    gpu.script = read_number
    with WebPeer() as peer:
        peer.routes = {"/document": hang, "/hook": 500}
        told = tenant.convert(numbered_document(1), webhook_url=f"{peer.url}/hook")["id"]
        log = wait_until(lambda: tenant.read(f"/v1/jobs/{told}/deliveries")["items"])
        fetching = tenant.submit(url=f"{peer.url}/document")
        peer.wait_for_calls(1, "/document")

        own.coordinator.kill()
        wait_until(
            lambda: (tenant.job(fetching)["waiting_for"] or {}).get("code") == "no_coordinator"
        )
        peer.routes = {"/document": numbered_document(2)}
        own.start_coordinator(lease_seconds=2)

        assert tenant.wait(fetching)["status"] == "succeeded"
        assert tenant.read(f"/v1/jobs/{told}/deliveries")["items"] == log
        own.database.rows("UPDATE webhooks SET due_at = now() WHERE status = 'pending'")
        assert peer.wait_for_calls(2, "/hook")[1].headers["webhook-id"] == log[0]["webhook_id"]
