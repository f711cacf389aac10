"""Pages that go missing under a reader never pass unnoticed, and a retry brings lost text back."""

import threading

import pytest
from requests.exceptions import ChunkedEncodingError

from pagemill_core.ledger.schema.jobs import FEW_PAGES
from tests.support.model_server import Hold
from tests.support.numbered_pages import except_pages, expected_markdown, numbered_document, text_of
from tests.support.tenant import problem


def lose_page(service, job_id, number):
    (key,) = [key for key in service.objects(job_id) if f"/pages/{number}-" in key]
    service.storage.delete([key])


def cancelled_job(tenant, model, count):
    """It has no result objects, so a download reads its pages one by one."""
    model.script = except_pages({count: Hold(threading.Event())})
    job_id = tenant.submit(numbered_document(count))
    tenant.wait_for_counts(job_id, succeeded=count - 1)
    tenant.post(f"/v1/jobs/{job_id}/cancel")
    return job_id


def read_again(tenant, job_id, number):
    reply = tenant.post(f"/v1/jobs/{job_id}/retry", json={"pages": str(number)})
    assert reply.status_code == 202, reply.text
    return tenant.wait(job_id)


@pytest.mark.parametrize("route", ["markdown", "json", "pages/2"])
def test_reading_a_lost_page_names_it(service, tenant, route):
    job_id = tenant.convert(numbered_document(3))["id"]
    lose_page(service, job_id, 2)

    reply = tenant.get(f"/v1/jobs/{job_id}/{route}")

    assert problem(reply) == (404, "not_found")
    assert "page 2 " in reply.json()["detail"]
    assert read_again(tenant, job_id, 2)["status"] == "succeeded"
    assert tenant.markdown(job_id) == expected_markdown([1, 2, 3])


@pytest.mark.slow
def test_a_job_that_cannot_be_assembled_names_the_lost_page(service, tenant, model):
    count, release = FEW_PAGES + 1, threading.Event()
    model.script = except_pages({count: Hold(release, text_of(count))})
    job_id = tenant.submit(numbered_document(count))
    tenant.wait_for_counts(job_id, succeeded=count - 1)
    lose_page(service, job_id, 2)
    release.set()

    job = tenant.wait(job_id)

    assert job["status"] == "failed"
    assert "page 2 " in job["error"]["detail"]
    assert read_again(tenant, job_id, 2)["status"] == "succeeded"
    assert tenant.markdown(job_id) == expected_markdown(range(1, count + 1))


@pytest.mark.parametrize("route", ["markdown", "json"])
@pytest.mark.parametrize("count", [3, FEW_PAGES + 1])
def test_a_download_that_meets_a_deletion_is_refused(service, tenant, model, route, count):
    job_id = cancelled_job(tenant, model, count)
    # A deletion's first step, between the download's look at the job and that at its pages.
    service.database.rows(
        "DELETE FROM pages USING jobs WHERE job_id = jobs.id AND public_id = :id", id=job_id
    )

    assert problem(tenant.get(f"/v1/jobs/{job_id}/{route}")) == (404, "not_found")
    tenant.delete(f"/v1/jobs/{job_id}")


@pytest.mark.parametrize("route", ["markdown", "json"])
def test_a_download_that_has_begun_is_broken_off(service, tenant, model, route):
    job_id = cancelled_job(tenant, model, FEW_PAGES + 1)
    lose_page(service, job_id, 2)
    logged = len(service.api.log)

    with pytest.raises(ChunkedEncodingError):
        tenant.get(f"/v1/jobs/{job_id}/{route}")

    assert "page 2 " in service.api.log[logged:]
    assert "Traceback" not in service.api.log[logged:]
