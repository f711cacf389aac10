"""A store that works, but fails every listing of a batch's prefix."""

import pytest

from tests.support.folder import Folder
from tests.support.s3_front import S3Front, error
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_the_batch_shows_why_it_waits_and_fails_in_the_end(servers, deploy, tenants_bucket):
    with S3Front(servers.env["PAGEMILL_S3_ENDPOINT_URL"]) as store:
        store.answer = lambda call: tenants_bucket in call.path and error(500, "InternalError")
        site = deploy()
        site.start_api()
        site.start_coordinator(s3_endpoint_url=store.url)
        site.wait_for_api()
        tenant, folder = site.new_tenant(), Folder(site, tenants_bucket)
        folder.grant(tenant)
        path = tenant.post("/v1/batches", json={"prefix": folder.url}).headers["Location"]

        wait_until(lambda: (tenant.read(path)["waiting_for"] or {}).get("code") == "retrying")
        site.database.rows("UPDATE batches SET listing_failures = 100, due_at = now()")

        assert tenant.read(path, wait=100)["error"]["code"] == "fetch_failed"
