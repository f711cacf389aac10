"""`verify` and `fallback_model`: what is refused, and what the pages are read with."""

import pytest

from pagemill_core.ports import free_port
from tests.support.documents import text_pdf
from tests.support.tenant import problem

BLANK = text_pdf([""])


def page_options(service, job_id):
    statement = "SELECT page_options FROM jobs WHERE public_id = :id"
    return service.database.one(statement, id=job_id).page_options


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"verify": "all"}, "verify"),
        ({"fallback_model": "absent"}, "fallback_model: there is no 'absent'. Choose one of"),
        ({"fallback_model": "lightonocr-2"}, "fallback_model: lightonocr-2 is the job's own"),
    ],
)
def test_jobs_batches_and_retries_refuse_the_same_values(tenant, options, said):
    job = tenant.convert(BLANK)

    for reply in (
        tenant.upload(BLANK, **options),
        tenant.post("/v1/batches", json={"urls": ["http://127.0.0.1/a.pdf"], **options}),
        tenant.post(f"/v1/jobs/{job['id']}/retry", json={"pages": "1", **options}),
    ):
        assert problem(reply) == (422, "invalid_option")
        assert said in reply.json()["detail"]


def test_a_retry_keeps_both_unless_it_names_them(service, tenant):
    submitted = {"verify": "full", "fallback_model": "cpu"}
    job_id = tenant.convert(BLANK, verify=" Full", fallback_model="CPU ")["id"]

    def after_retry(**options):
        tenant.post(f"/v1/jobs/{job_id}/retry", json={"pages": "1", **options}).raise_for_status()
        stored = page_options(service, job_id)
        tenant.post(f"/v1/jobs/{job_id}/cancel")
        tenant.wait(job_id)
        return stored

    assert page_options(service, job_id) == after_retry() == submitted
    assert after_retry(verify="sample", fallback_model="none") == {}
    assert after_retry(model="cpu") == {"verify": "full"}


def test_the_deployments_fallback_is_for_jobs_that_do_not_say_otherwise(deploy):
    service = deploy(fallback_model="cpu")
    service.start_api()
    refused = service.run("api", "--port", free_port(), fallback_model="absent")
    service.wait_for_api()
    tenant, replay = service.new_tenant(), {"headers": {"Idempotency-Key": "once"}}

    def stored(**options):
        return page_options(service, tenant.submit(BLANK, **options))

    assert refused.returncode
    assert "PAGEMILL_FALLBACK_MODEL: there is no 'absent'" in refused.stderr
    assert stored() == {"fallback_model": "cpu"}
    assert stored(fallback_model="olmocr-2") == {"fallback_model": "olmocr-2"}
    assert stored(fallback_model="None") == stored(model="cpu") == {}
    assert tenant.submit(BLANK, **replay) == tenant.submit(BLANK, verify="sample", **replay)
