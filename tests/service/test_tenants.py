"""Keys, the walls between tenants, and what must stay secret."""

import json
import re
import subprocess

import pytest
import requests

from tests.support.documents import text_pdf
from tests.support.numbered_pages import numbered_document
from tests.support.servers import program
from tests.support.tenant import Tenant, problem

PUBLIC = {"/healthz", "/readyz", "/metrics"}
SIGNED_FILE = "/v1/files/{file_id}/signed"


def operations(service):
    paths = requests.get(f"{service.url}/openapi.json").json()["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


def test_every_route_but_the_public_ones_needs_a_valid_key(service):
    stranger, guarded = Tenant(service.url, "nobody", "pm_wrong"), 0

    for method, path in operations(service):
        if path in PUBLIC or path == SIGNED_FILE:
            continue
        address = re.sub(r"\{\w+\}", "1", path)
        for reply in (
            requests.request(method, service.url + address),
            stranger.request(method, address),
        ):
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        guarded += 1

    assert guarded > 20
    assert problem(stranger.get("/v1/jobs")) == (401, "unauthorized")


def test_every_route_of_a_job_or_batch_is_not_found_for_another_tenant(service, tenant, peer):
    peer.routes["/a"] = numbered_document(1)
    job = tenant.convert(numbered_document(1), webhook_url=peer.url)
    batch = tenant.post("/v1/batches?wait=100", json={"urls": [f"{peer.url}/a"]}).json()
    other = service.new_tenant()
    values = {"job_id": job["id"], "batch_id": batch["id"], "number": 1, "name": "p1-1.jpg"}
    scoped = [(m, path) for m, path in operations(service) if re.search("{(job|batch)_id}", path)]

    for method, path in scoped:
        assert problem(other.request(method, path.format(**values))) == (404, "not_found"), path

    assert len(scoped) > 15
    for listing in ("/v1/jobs", f"/v1/jobs?batch={batch['id']}", "/v1/batches", "/v1/usage"):
        assert other.read(listing)["items"] == []
    assert tenant.job(job["id"]) == job
    for path in PUBLIC:
        public = requests.get(service.url + path)
        assert public.ok
        assert not any(secret in public.text for secret in (tenant.name, job["id"]))


@pytest.mark.slow
def test_the_operator_creates_lists_and_revokes_keys_and_grants(service):
    key = service.run("keys", "create", "acme").stdout.removesuffix("\n")
    acme = Tenant(service.url, "acme", key)
    (listed,) = json.loads(service.run("keys", "list", "acme", "--json").stdout)
    assert key.startswith(listed["hint"].removesuffix("…"))

    assert service.run("tenants", "grant", "acme", "s3://scans/acme", "--write").returncode == 0
    assert acme.post("/v1/jobs", json={"url": "s3://scans/acme/a.pdf"}).status_code == 202
    assert service.run("tenants", "ungrant", "acme", "s3://scans/acme/").returncode == 0
    assert acme.post("/v1/jobs", json={"url": "s3://scans/acme/a.pdf"}).status_code == 422

    assert service.run("keys", "revoke", listed["id"]).returncode == 0
    assert problem(acme.get("/v1/jobs")) == (401, "unauthorized")


def test_secrets_and_text_are_in_no_log_no_row_and_no_message(service, tenant, model, peer):
    model.script = lambda request: "Confidential wording"
    peer.routes = {
        "/a.pdf": text_pdf(["Confidential wording"], password="opensesame"),
        "/b.pdf": 403,
    }
    with service.redis.monitor() as monitor:
        jobs = [
            tenant.convert(
                url=f"{peer.url}{path}?sig=signedtoken", password="opensesame", webhook_url=peer.url
            )
            for path in peer.routes
        ]
        service.redis.echo("end")
        commands = "".join(iter(lambda: monitor.next_command()["command"], "ECHO end"))
    peer.wait_for_calls(2, "/")

    dump = [program("pg_dump"), service.env["PAGEMILL_DATABASE_URL"]]
    rows = subprocess.run(dump, capture_output=True, text=True, check=True).stdout
    assert [job["status"] for job in jobs] == ["succeeded", "failed"]
    for place in (service.logs, rows, commands):
        assert jobs[0]["id"] in place
        signing = tenant.read("/v1/webhook-secret")["secret"]
        for secret in ("opensesame", "signedtoken", "Confidential", tenant.key, signing):
            assert secret not in place
            assert secret.encode().hex() not in place


def test_the_reference_page_loads_nothing_from_another_host(service):
    page = requests.get(f"{service.url}/docs").text

    files = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page)

    assert [requests.get(f"{service.url}/{path}").status_code for path in files] == [200, 200]
