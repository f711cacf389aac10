import pytest

from tests.support.damage import lose_text
from tests.support.numbered_pages import numbered_document
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_a_cancel_leaves_the_rest_readable_and_a_retry_mends_it(deploy, shared_model):
    service = deploy().start(shared_model)
    with service.new_tenant() as tenant:
        job_id = tenant.convert(numbered_document(10))["id"]
        service.worker.kill()
        lose_text(service, job_id, 2)
        service.storage.delete([key for key in service.objects(job_id) if "/result" in key])
        assert tenant.post(f"/v1/jobs/{job_id}/retry").ok
        wait_until(lambda: tenant.job(job_id)["page_counts"]["pending"])

        assert tenant.post(f"/v1/jobs/{job_id}/cancel").ok

        assert tenant.wait(job_id)["status"] == "partial"
        assert tenant.page(job_id, 2)["error"]["code"] == "storage_failed"
        assert "Text of page 3." in tenant.markdown(job_id)

        service.worker.start()
        assert tenant.post(f"/v1/jobs/{job_id}/retry").ok
        assert tenant.wait(job_id)["status"] == "succeeded"
        assert "Text of page 2." in tenant.markdown(job_id)
