"""A tenant's waiting pages stay within the limit, however they come, and no job is lost to it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deployment import Deployment
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import expected_markdown, numbered_document, read_number
from tests.support.tenant import Tenant, problem
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

LIMIT = 12
UNSERVED = "olmocr-2"


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    with (
        ScriptedServer(script=read_number) as model,
        Deployment(servers, tmp_path_factory.mktemp("limit"), max_waiting_pages=LIMIT) as site,
    ):
        yield site.start(model)
        print(site.logs)


@pytest.fixture
def tenant(site):
    with site.new_tenant() as tenant:
        yield tenant


def is_held(resource):
    return (resource["waiting_for"] or {}).get("code") == "waiting_limit"


def settled_jobs(tenant, count):
    """The tenant's jobs, once each is split or held."""

    def settled():
        jobs = tenant.read("/v1/jobs")["items"]
        if sum(bool(job["page_counts"]["total"] or is_held(job)) for job in jobs) >= count:
            return jobs
        return None

    return wait_until(settled, what="every job to be split or held")


def pending(jobs):
    return sum(job["page_counts"]["pending"] for job in jobs)


def fill(tenant, pages):
    job_id = tenant.submit(numbered_document(pages), model=UNSERVED)
    tenant.wait_for_counts(job_id, pending=pages)
    return job_id


def test_documents_that_arrive_together_are_held_past_the_limit(site, tenant):
    def submit(_):
        with Tenant(tenant.url, tenant.name, tenant.key) as own:
            return own.upload(numbered_document(5), model=UNSERVED).status_code

    with ThreadPoolExecutor(8) as threads:
        statuses = list(threads.map(submit, range(8)))
    jobs = settled_jobs(tenant, statuses.count(202))

    assert set(statuses) <= {202, 429}
    assert pending(jobs) == 10
    assert sum(map(is_held, jobs)) == statuses.count(202) - 2 > 0
    assert problem(tenant.upload(numbered_document(1))) == (429, "rate_limited")


def test_a_held_job_goes_on_by_itself_even_if_it_is_larger_than_the_limit(tenant):
    blocker = fill(tenant, 1)
    job_id = tenant.submit(numbered_document(LIMIT + 1))
    wait_until(lambda: is_held(tenant.job(job_id)))

    tenant.post(f"/v1/jobs/{blocker}/cancel")

    assert tenant.wait(job_id)["status"] == "succeeded"
    assert tenant.markdown(job_id) == expected_markdown(range(1, LIMIT + 2))


def test_a_retry_that_does_not_fit_is_refused_and_changes_nothing(tenant):
    job = tenant.convert(numbered_document(5))
    fill(tenant, LIMIT - 2)
    path = f"/v1/jobs/{job['id']}/retry"

    assert problem(tenant.post(path, json={"pages": "1-3"})) == (429, "rate_limited")
    assert tenant.job(job["id"]) == job
    assert tenant.post(path, json={"pages": "1-2"}).status_code == 202


def test_a_batch_and_its_retry_keep_to_half_of_the_limit(site, tenant, peer):
    peer.routes["/a"] = numbered_document(5)
    body = {"urls": [f"{peer.url}/a"] * 4, "model": UNSERVED}
    path = tenant.post("/v1/batches", json=body).headers["Location"]

    assert pending(settled_jobs(tenant, 4)) == 5
    assert tenant.convert(numbered_document(7))["status"] == "succeeded"

    # Each cancellation lets the next job be split, until all four have pages to retry.
    for _ in range(4):
        (job,) = wait_until(
            lambda: [j for j in tenant.read("/v1/jobs")["items"] if j["page_counts"]["pending"]]
        )
        tenant.post(f"/v1/jobs/{job['id']}/cancel")
    tenant.read(path, wait=100)
    assert tenant.post(f"{path}/retry").status_code == 202
    stopped = "SELECT 1 FROM batches WHERE tenant_id = :id AND setback IS NOT NULL"
    wait_until(lambda: site.database.row(stopped, id=tenant.id))
    assert tenant.read(path)["page_counts"]["pending"] == 5

    tenant.post(f"{path}/cancel")
    tenant.post(f"{path}/retry", json={"model": "lightonocr-2"})
    assert tenant.read(path, wait=100)["job_counts"]["succeeded"] == 4


def test_a_batch_that_finds_no_room_says_so(tenant, peer):
    peer.routes["/a"] = numbered_document(1)
    blocker = fill(tenant, LIMIT // 2)
    path = tenant.post("/v1/batches", json={"urls": [f"{peer.url}/a"]}).headers["Location"]

    wait_until(lambda: is_held(tenant.read(path)))
    tenant.post(f"/v1/jobs/{blocker}/cancel")

    assert tenant.read(path, wait=100)["status"] == "succeeded"
