"""Scopes, expiry, upload tokens and the audit trail."""

import json
import re
from datetime import UTC, datetime

import pytest

from pagemill_core.ledger.tenants import keys
from tests.support.numbered_pages import numbered_document, text_of
from tests.support.tenant import Tenant, problem
from tests.support.waiting import wait_until

KEYLESS = {"GET /healthz", "GET /readyz", "GET /metrics", "GET /v1/files/{file_id}/signed"}
JOB = "GET /v1/jobs/{job_id}"
FOLLOWING = {JOB, f"{JOB}/events", f"{JOB}/pages"}
UPLOADING = {"POST /v1/jobs", "POST /v1/jobs/upload"}
SUBMITTING = UPLOADING | {f"POST /v1/{what}" for what in ("batches", "files", "upload-tokens")}
WITH_CREDENTIALS = re.compile(r".*/(webhook-secret|deliveries|url)")


def token_of(tenant, **options):
    reply = tenant.post("/v1/upload-tokens", json=options)
    assert reply.status_code == 201, reply.text
    return Tenant(tenant.url, tenant.name, reply.json()["token"])


@pytest.fixture
def routes(tenant):
    paths = tenant.get("/openapi.json").json()["paths"]
    return {f"{method.upper()} {path}" for path in paths for method in paths[path]} - KEYLESS


def reached(user, routes, job_id):
    """Those that are not refused outright, whatever else becomes of the request."""
    names = {"job_id": job_id, "number": 1, "name": "p1-1.jpg", "batch_id": "b", "file_id": "f"}
    statuses = {}
    for route in routes:
        method, path = route.split()
        statuses[route] = user.request(method, path.format(**names)).status_code
    return {route for route, status in statuses.items() if status not in (401, 403)}


def test_no_scope_and_no_token_reaches_a_route_that_it_should_not(tenant, service, routes):
    submitter, reader = (service.with_key(tenant, scope=scope) for scope in ("submit", "read"))
    other = tenant.convert(numbered_document(1))["id"]
    reads = {x for x in routes if x.startswith("GET") and not WITH_CREDENTIALS.fullmatch(x)}
    status = FOLLOWING | {"GET /v1/batches/{batch_id}", "GET /v1/models"}

    assert len(routes) > 45
    assert reached(reader, routes, other) == reads
    assert reached(submitter, routes, other) == SUBMITTING | status
    for maker, own_routes in (
        (tenant, {x for x in reads if x.startswith(JOB)}),
        (submitter, FOLLOWING),
    ):
        browser = token_of(maker)
        # Without a form, it is refused there too.
        assert reached(browser, routes, other) == UPLOADING
        own = browser.convert(numbered_document(1))["id"]
        assert reached(browser, routes, own) == own_routes | UPLOADING
        assert reached(browser, routes, other) == UPLOADING
    expired = service.with_key(tenant, expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert reached(expired, routes, other) == set()
    assert "expired on 2020-01-01" in expired.get("/v1/jobs").text
    assert problem(submitter.post("/v1/jobs", json={"job_id": other})) == (403, "forbidden")
    assert tenant.job(other)["revision"] == 1
    assert reached(tenant, routes, "job_0") == routes


def test_a_token_submits_one_file_with_its_makers_options(tenant):
    browser = token_of(tenant, pages="2", reference="order 7", max_bytes=200_000)
    document = numbered_document(3)

    assert problem(browser.upload(document, pages="1-")) == (403, "forbidden")
    assert problem(browser.post("/v1/jobs", json={"base64": "AAAA"})) == (403, "forbidden")
    assert problem(browser.upload(document + bytes(200_000))) == (413, "too_large")
    job = browser.convert(document)

    assert job["reference"] == "order 7"
    assert browser.markdown(job["id"]) == f"<!-- page 2 -->\n\n{text_of(2)}\n\n"
    assert browser.submit(document) == job["id"]
    assert problem(browser.upload(numbered_document(2))) == (403, "forbidden")
    tenant.delete(f"/v1/jobs/{job['id']}")
    assert problem(browser.upload(document)) == (403, "forbidden")


def test_a_token_ends_with_its_time_or_its_key(tenant, service):
    maker = service.with_key(tenant)
    brief, orphan = token_of(tenant, expires_in=1), token_of(maker)
    keys.revoke_key(service.database, maker.key)

    assert problem(orphan.upload(numbered_document(1))) == (401, "unauthorized")
    wait_until(lambda: "token expired" in brief.get("/v1/jobs").text)
    for wrong in ({"model": "nonsense"}, {"url": "https://a.example/"}, {"expires_in": 10**6}):
        assert problem(tenant.post("/v1/upload-tokens", json=wrong)) == (422, "invalid_option")


def test_each_submit_read_delete_and_change_of_keys_leaves_one_line(tenant, service):
    def lines(process):
        found = (json.loads(x) for x in process.log.splitlines() if '"audit"' in x)
        return [line for line in found if line.get("tenant") == tenant.name]

    made = service.run(
        "keys", "create", tenant.name, "--name", "ci", "--scope", "READ", "--expires", "2d"
    )
    reader = Tenant(tenant.url, tenant.name, made.stdout.strip())
    reply = tenant.upload(numbered_document(1), name="salary.tif", params={"wait": 100})
    job_id = reply.json()["id"]
    reader.markdown(job_id)
    reader.delete(f"/v1/jobs/{job_id}")
    tenant.delete(f"/v1/jobs/{job_id}")
    keys.revoke_key(service.database, reader.key)

    full, limited = keys.list_keys(service.database, tenant.name)
    assert (limited.name, limited.scope, (limited.expires_at - limited.created_at).days) == (
        "ci",
        "read",
        1,
    )
    assert [(x["action"], x["key"], x["job"], x["status"]) for x in lines(service.api)] == [
        ("submit", full.id, job_id, 202),
        ("read", limited.id, job_id, 200),
        ("delete", limited.id, job_id, 403),
        ("delete", full.id, job_id, 204),
    ]
    wait_until(lambda: len(lines(service.coordinator)) == 3)
    assert [(x["action"], x["key"]) for x in lines(service.coordinator)] == [
        ("create_key", full.id),
        ("create_key", limited.id),
        ("revoke_key", limited.id),
    ]
    for secret in ("salary", text_of(1), tenant.key, reader.key):
        assert secret not in service.api.log + service.coordinator.log
