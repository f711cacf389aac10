"""Many streams at once. bench/streams.py times them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.speed.relay import Relay
from tests.support.model_server import Hold
from tests.support.numbered_pages import numbered_document, read_number
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until


def follow(tenant, job_id, after=None):
    with Tenant(tenant.url, tenant.name, tenant.key) as own:
        return list(own.events(job_id, after))


def wait_for_streams(tenant, count):
    wait_until(lambda: f"\npagemill_waiting_clients {count}.0" in tenant.get("/metrics").text)


@pytest.mark.slow
def test_streams_on_one_job_share_each_reading(deploy, model):
    streams, pages, site, release = 50, 10, deploy(), threading.Event()
    model.script = lambda request: Hold(release, read_number(request))
    with Relay(site.env["PAGEMILL_DATABASE_URL"], {"read": b"page.succeeded"}) as postgres:
        site.start_api(database_url=postgres.url)
        site.start_coordinator()
        site.start_worker(model)
        site.wait_for_api()
        tenant = site.new_tenant()
        job_id = tenant.submit(numbered_document(pages))
        with ThreadPoolExecutor(streams) as threads:
            following = [threads.submit(follow, tenant, job_id) for _ in range(streams)]
            wait_for_streams(tenant, streams)
            release.set()
        readings = postgres.counts()["read"]

    whole = following[0].result()
    assert [event["type"] for event in whole].count("page.succeeded") == pages
    assert all(stream.result() == whole for stream in following)
    assert readings < pages * streams / 5


def test_streams_that_resume_anywhere_in_a_long_history_each_get_all_the_rest(service, tenant):
    job_id, last = tenant.submit(numbered_document(1), model="olmocr-2"), 2600
    tenant.wait_for_counts(job_id, pending=1)
    service.database.rows(
        """WITH job AS (UPDATE jobs SET last_event = :last WHERE public_id = :id RETURNING id)
           INSERT INTO events (job_id, number, type, page)
           SELECT id, generate_series(2, :last), 'page.pending', 1 FROM job""",
        id=job_id,
        last=last,
    )
    starts = [0, 1, 499, 500, 1000, 1700, 2100, last]

    with ThreadPoolExecutor(len(starts)) as threads:
        following = [threads.submit(follow, tenant, job_id, after) for after in starts]
        tenant.post(f"/v1/jobs/{job_id}/cancel")

    for after, stream in zip(starts, following, strict=True):
        # The job's cancellation, and its page's.
        assert [event["id"] for event in stream.result()] == list(range(after + 1, last + 3))
    assert follow(tenant, job_id, last + 100) == []


def test_a_stream_ends_when_its_job_is_deleted(tenant):
    job_id = tenant.submit(numbered_document(1), model="olmocr-2")
    stream = tenant.events(job_id)
    assert next(stream)["type"] == "job.queued"

    tenant.delete(f"/v1/jobs/{job_id}")

    assert list(stream) == []
