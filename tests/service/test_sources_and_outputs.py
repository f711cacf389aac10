"""Documents by URL and from S3, and results into S3. Every server here is the test's own."""

import json

import pytest

from pagemill_core.ledger.tenants import accounts
from pagemill_core.storage.object_keys import source_key
from pagemill_core.storage.s3_urls import S3Url
from tests.support.numbered_pages import expected_markdown, numbered_document
from tests.support.tenant import problem
from tests.support.web_peer import WebPeer, redirect

DOCUMENT = numbered_document(2)


def test_a_document_is_downloaded_through_redirects(tenant, peer):
    peer.routes = {"/get/r%C3%A9sum%C3%A9.tif": redirect("../real?b=2"), "/real": DOCUMENT}

    job = tenant.convert(url=f"{peer.url}/get/résumé.tif?signature=1")

    assert (job["filename"], tenant.markdown(job["id"])) == (
        "résumé.tif",
        expected_markdown([1, 2]),
    )


def test_a_redirect_cannot_lead_to_an_address_that_is_not_allowed(tenant, peer):
    with WebPeer("127.0.0.2") as unlisted:
        peer.routes["/"] = redirect(unlisted.url)

        direct, redirected = (
            tenant.post("/v1/jobs", json={"url": unlisted.url}),
            tenant.convert(url=peer.url),
        )

        assert problem(direct) == (422, "url_not_allowed")
        assert redirected["error"]["code"] == "fetch_failed"
        assert "OUTBOUND_ALLOW" in redirected["error"]["detail"]
        assert not unlisted.calls


@pytest.mark.parametrize(
    ("route", "code", "words"),
    [
        (404, "fetch_failed", "HTTP 404"),
        (redirect("/"), "fetch_failed", "redirects more than"),
        (redirect("file:///no/such/file"), "fetch_failed", "https://"),
        (lambda handler: handler.answer(200, Content_Length=2**40), "fetch_failed", "larger than"),
        (b"<!doctype html><html><body>Sign in</body></html>", "unsupported_type", "web page"),
        (b"", "empty_file", "empty"),
    ],
    ids=["missing", "loop", "scheme", "huge", "html", "empty"],
)
def test_a_download_that_gives_no_document_fails_with_its_cause(tenant, peer, route, code, words):
    peer.routes["/"] = route

    error = tenant.convert(url=f"{peer.url}/?signature=hidden")["error"]

    assert error["code"] == code
    assert words in error["detail"]
    assert "hidden" not in error["detail"]


def test_a_download_that_breaks_off_is_tried_again_and_never_taken_as_whole(tenant, peer):
    bodies = iter([DOCUMENT[:-100], DOCUMENT])
    peer.routes["/"] = lambda handler: handler.answer(
        200, next(bodies), Content_Length=len(DOCUMENT)
    )

    assert tenant.convert(url=peer.url)["status"] == "succeeded"
    assert len(peer.calls) == 2


def test_a_granted_object_is_read_and_its_result_written_for_good(tenant, folder):
    folder.put("in/b.tif", DOCUMENT)
    folder.grant(tenant, "in")
    folder.grant(tenant, "out", write=True)

    job = tenant.convert(url=f"{folder.url}in/b.tif", output=f"{folder.url}out", filename="a/b.tif")

    served = tenant.read(f"/v1/jobs/{job['id']}/json")
    tenant.delete(f"/v1/jobs/{job['id']}")
    written = json.loads(folder.get("out/a/b.tif.json"))
    assert (written["status"], written["pages"]) == ("succeeded", served["pages"])
    assert folder.get("out/a/b.tif.md").decode() == expected_markdown([1, 2])
    assert folder.get("in/b.tif") == DOCUMENT


def test_a_tenant_reaches_only_what_it_was_granted(service, tenant, folder):
    folder.grant(tenant, "mine")
    folder.grant(service.new_tenant(), write=True)

    for url in ("theirs/a.tif", "mine-too/a.tif", "mine/../theirs/a.tif"):
        assert problem(tenant.post("/v1/jobs", json={"url": folder.url + url})) == (
            422,
            "url_not_allowed",
        )
    assert problem(tenant.upload(DOCUMENT, output=f"{folder.url}mine")) == (422, "url_not_allowed")
    assert "no object" in tenant.convert(url=f"{folder.url}mine/a.tif")["error"]["detail"]


def test_no_grant_opens_the_services_own_objects(service, tenant):
    bucket, job = f"s3://{service.bucket}/", tenant.convert(DOCUMENT)
    accounts.grant(service.database, tenant.name, S3Url.parse(bucket), writable=True)
    own = service.storage.root + source_key(job["id"], 0)

    for reply in (
        tenant.post("/v1/jobs", json={"url": bucket + own}),
        tenant.post("/v1/batches", json={"prefix": f"{bucket}pagemill"}),
        tenant.upload(DOCUMENT, output=f"{bucket}pagemill"),
        tenant.upload(DOCUMENT, output=bucket, name=own),
    ):
        assert problem(reply) == (422, "url_not_allowed")
    batch = tenant.post("/v1/batches?wait=100", json={"prefix": bucket}).json()
    assert batch["inputs"] == 0


def test_an_output_that_cannot_be_written_fails_the_job_until_it_is_retried(
    servers, service, tenant
):
    output = f"s3://{tenant.name}-bucket/"
    accounts.grant(service.database, tenant.name, S3Url.parse(output), writable=True)

    job = tenant.convert(DOCUMENT, output=output)

    assert (job["status"], job["error"]["code"]) == ("failed", "output_failed")
    assert tenant.markdown(job["id"]) == expected_markdown([1, 2])
    servers.create_bucket(f"{tenant.name}-bucket")
    tenant.post(f"/v1/jobs/{job['id']}/retry")
    assert tenant.wait(job["id"])["status"] == "succeeded"
