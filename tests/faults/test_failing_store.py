"""A store that fails one object is told from one that is out. Only the first costs anything."""

import pytest

from tests.support.deployment import Deployment
from tests.support.folder import Folder
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import expected_markdown, numbered_document, read_number
from tests.support.s3_front import S3Front
from tests.support.tenant import problem
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def _behind_a_proxy(servers, tmp_path_factory):
    with (
        S3Front(servers.s3.url) as store,
        ScriptedServer(script=read_number) as model,
        Deployment(servers, tmp_path_factory.mktemp("failing-store")) as service,
    ):
        service.storage  # noqa: B018  The test's own client goes to the store directly.
        service.env |= {"PAGEMILL_S3_ENDPOINT_URL": store.url}
        yield service.start(model), store


@pytest.fixture
def service(_behind_a_proxy):
    return _behind_a_proxy[0]


@pytest.fixture
def store(_behind_a_proxy):
    yield _behind_a_proxy[1]
    _behind_a_proxy[1].mend()


@pytest.fixture
def tenant(service):
    with service.new_tenant() as tenant:
        yield tenant


def waits_for(tenant, job_id, code):
    wait_until(lambda: (tenant.job(job_id)["waiting_for"] or {}).get("code") == code, what=code)


def skip_to_last_try(service, job_id):
    def skip():
        return service.database.row(
            """UPDATE jobs SET stage_failures = 100, stage_due_at = now()
               WHERE public_id = :id AND lease_expires_at IS NULL RETURNING id""",
            id=job_id,
        )

    wait_until(skip)


def test_a_source_that_alone_gets_5xx_fails_its_job(store, tenant):
    store.fail("GET", "/source-")

    assert tenant.convert(numbered_document(1, first=11))["error"]["code"] == "source_lost"


def test_a_page_that_alone_gets_5xx_is_read_again(store, tenant):
    job_id = tenant.convert(numbered_document(1))["id"]
    store.fail("GET", f"{job_id}/pages/1-1/")

    wait_until(lambda: tenant.get(f"/v1/jobs/{job_id}/markdown").text == expected_markdown([1]))


@pytest.mark.parametrize(
    "fault",
    [("GET", "/"), ("GET", "/jobs/", 503, "SlowDown"), ("GET", "/jobs/", 403, "AccessDenied")],
    ids=["every read", "throttled", "refused"],
)
def test_an_outage_is_shown_and_never_taken_for_loss(service, store, tenant, fault):
    done = tenant.convert(numbered_document(1))["id"]
    store.fail(*fault)

    waiting = tenant.submit(numbered_document(1, first=20 + len(fault[-1])))
    waits_for(tenant, waiting, "storage_unavailable")
    assert problem(tenant.get(f"/v1/jobs/{done}/markdown")) == (503, "unavailable")
    assert not service.database.row("SELECT 1 FROM jobs WHERE stage_failures > 0 AND stage > ''")
    store.mend()

    assert tenant.wait(waiting).items() >= {"status": "succeeded", "waiting_for": None}.items()
    assert (tenant.markdown(done), tenant.job(done)["revision"]) == (expected_markdown([1]), 1)


def test_a_page_that_the_store_never_takes_fails(store, tenant):
    store.fail("PUT", "/pages/2-")

    job = tenant.convert(numbered_document(2), cache="false")

    assert (job["status"], tenant.page(job["id"], 2)["error"]["code"]) == (
        "partial",
        "storage_failed",
    )


@pytest.mark.parametrize(
    ("fault", "code"),
    [(("GET", "/in.tif"), "fetch_failed"), (("PUT", "/in.tif.json"), "output_failed")],
)
def test_a_tenants_object_that_keeps_failing_ends_the_job(
    service, store, tenant, tenants_bucket, fault, code
):
    folder = Folder(service, tenants_bucket)
    folder.grant(tenant, write=True)
    folder.put("in.tif", numbered_document(1))
    store.fail(*fault)

    job_id = tenant.submit(url=f"{folder.url}in.tif", output=f"{folder.url}out/")
    waits_for(tenant, job_id, "retrying")
    skip_to_last_try(service, job_id)

    assert tenant.wait(job_id)["error"]["code"] == code


def test_a_node_without_a_usable_cache_says_so(service, tenant):
    sources = service.directory / "cache/sources"
    sources.mkdir(parents=True, exist_ok=True)
    sources.rename(sources.with_name("kept"))
    sources.symlink_to(sources.with_name("nowhere"))

    job_id = tenant.submit(numbered_document(1, first=40))
    waits_for(tenant, job_id, "node_trouble")
    sources.unlink()

    assert tenant.wait(job_id)["status"] == "succeeded"
