"""What `doctor`, and the service itself, make of a bucket's permissions and rules."""

import json
import os
import re
from contextlib import closing
from unittest import mock

import pytest

from pagemill_cli.doctor.bucket import examine_bucket
from pagemill_core.errors import SetupError
from pagemill_core.services import connect
from pagemill_core.settings import Settings
from pagemill_worker.coordinator.sweeps.orphan_sweep import sweep_orphans
from tests.operations.tools import ROOT
from tests.support.s3_front import S3Front, error
from tests.support.waiting import wait_until

DENIED = error(403, "AccessDenied")


@pytest.fixture
def front(servers):
    with S3Front(servers.s3.url) as front:
        yield front


@pytest.fixture
def examine(servers, front):
    def examine(**variables):
        environment = servers.env | {"PAGEMILL_S3_ENDPOINT_URL": front.url} | variables
        with mock.patch.dict(os.environ, environment, clear=True):
            return {found.check: found for found in examine_bucket(Settings(), "pagemill/abc/")}

    return examine


def deny_listing_uploads(call):
    return DENIED if call.method == "GET" and "uploads" in call.query else None


def deny_aborting_uploads(call):
    return DENIED if call.method == "DELETE" and "uploadId" in call.query else None


@pytest.mark.parametrize("answer", [deny_listing_uploads, deny_aborting_uploads])
def test_a_missing_permission_for_uploads_is_named(examine, front, answer):
    front.answer = answer
    finding = examine()["bucket"]
    assert finding.status == "warning"
    assert "s3:ListBucketMultipartUploads and s3:AbortMultipartUpload" in finding.remedy


def test_the_sweep_goes_round_again_without_the_permission_to_list_uploads(deploy, front):
    site = deploy(s3_endpoint_url=front.url, orphan_grace_seconds=0.01)
    front.answer = deny_listing_uploads
    with mock.patch.dict(os.environ, site.env), closing(connect(Settings())) as services:
        for orphan in ("jobs/job_b/source-0/document", "jobs/job_a/source-0/document"):
            site.storage.put(orphan, b"left behind", "text/plain")
            wait_until(lambda: sweep_orphans(services) or not site.storage.list("jobs/"))


def test_encryption_that_the_store_ignores_is_refused(deploy, examine, front):
    asked = {"PAGEMILL_S3_KMS_KEY_ID": "alias/pagemill"}
    assert "ignores" in examine(**asked)["bucket"].detail
    with (
        mock.patch.dict(os.environ, deploy().env | asked),
        pytest.raises(SetupError, match="ignores"),
    ):
        connect(Settings())

    front.extra_headers = {"x-amz-server-side-encryption": "aws:kms"}
    assert examine(**asked)["bucket"].status == "ok"


def rule(chosen="<Filter/>", status="Enabled", expiry="<NoncurrentDays>7</NoncurrentDays>"):
    expiration = f"<NoncurrentVersionExpiration>{expiry}</NoncurrentVersionExpiration>"
    body = f"<Rule>{chosen}<Status>{status}</Status>{expiration if expiry else ''}</Rule>"
    return 200, f"<LifecycleConfiguration>{body}</LifecycleConfiguration>"


def documented_rule():
    manual = (ROOT / "docs/operations.md").read_text()
    (given,) = json.loads(re.search(r"--lifecycle-configuration '(.+?)'", manual, re.S)[1])["Rules"]
    days = given["NoncurrentVersionExpiration"]["NoncurrentDays"]
    chosen = f"<Filter><Prefix>{given['Filter']['Prefix']}</Prefix></Filter>"
    return rule(chosen, given["Status"], f"<NoncurrentDays>{days}</NoncurrentDays>")


TAG = "<Tag><Key>a</Key><Value>b</Value></Tag>"
KEEP_ONE = "<NoncurrentDays>7</NoncurrentDays><NewerNoncurrentVersions>1</NewerNoncurrentVersions>"


@pytest.mark.parametrize(
    ("versioning", "lifecycle", "detail"),
    [
        ("Enabled", documented_rule(), "after 7 days"),
        ("Enabled", rule(), "after 7 days"),
        ("Enabled", error(404, "NoSuchLifecycleConfiguration"), "for ever"),
        ("Suspended", rule(status="Disabled"), "for ever"),
        ("Enabled", rule(expiry=""), "for ever"),
        ("Enabled", rule(expiry=KEEP_ONE), "for ever"),
        ("Enabled", rule("<Prefix>logs/</Prefix>"), "for ever"),
        ("Enabled", rule("<Filter><Prefix>pagemill/abc/files/</Prefix></Filter>"), "for ever"),
        (
            "Enabled",
            rule(f"<Filter><And><Prefix>pagemill/</Prefix>{TAG}</And></Filter>"),
            "for ever",
        ),
        ("Enabled", DENIED, "Cannot tell"),
    ],
)
def test_a_versioned_bucket_needs_a_rule_that_expires_all_our_old_versions(
    examine, front, versioning, lifecycle, detail
):
    status = f"<VersioningConfiguration><Status>{versioning}</Status></VersioningConfiguration>"
    answers = {"versioning": (200, status), "lifecycle": lifecycle}
    front.answer = lambda call: answers.get(next(iter(call.query), None))

    finding = examine()["versioning"]

    assert detail in finding.detail
    assert finding.status == ("ok" if "days" in detail else "warning")
