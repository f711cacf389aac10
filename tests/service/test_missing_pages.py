"""Pages that go missing under a reader never pass unnoticed."""

import threading

import pytest
from requests.exceptions import ChunkedEncodingError

from tests.support.model_server import Hold
from tests.support.numbered_pages import except_pages, numbered_document, text_of
from tests.support.tenant import problem


def lose_page(service, job_id, number):
    service.storage.delete([key for key in service.objects(job_id) if f"/pages/{number}-" in key])


def cancelled_job(tenant, model, count):
    """It has no result objects, so a download reads its pages one by one."""
    model.script = except_pages({count: Hold(threading.Event())})
    job_id = tenant.submit(numbered_document(count))
    tenant.wait_for_counts(job_id, succeeded=count - 1)
    tenant.post(f"/v1/jobs/{job_id}/cancel")
    return job_id


@pytest.mark.parametrize("route", ["markdown", "json"])
@pytest.mark.parametrize("count", [3, 9])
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
    job_id = cancelled_job(tenant, model, 14)
    lose_page(service, job_id, 13)
    logged = len(service.api.log)

    with pytest.raises(ChunkedEncodingError):
        tenant.get(f"/v1/jobs/{job_id}/{route}")

    assert "page 13 " in service.api.log[logged:]
    assert "Traceback" not in service.api.log[logged:]
    assert tenant.wait(job_id)["status"] == "cancelled"
    assert text_of(13) in tenant.get(f"/v1/jobs/{job_id}/{route}").text
