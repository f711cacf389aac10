"""A webhook's URL may hold a token or a password, so the ledger keeps it sealed."""

import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_core.addresses import WebTarget
from pagemill_core.sealed_urls import host_of, open_url, seal_url
from pagemill_core.vault import Vault
from tests.support.numbered_pages import numbered_document
from tests.support.servers import program
from tests.support.waiting import wait_until

PAGE = numbered_document(1)
TARGET = "/hooks/pathtoken?key=querytoken"
SECRETS = ("pathtoken", "querytoken", "basicpassword")


def secret_url(peer):
    return peer.url.replace("//", "//user:basicpassword@") + TARGET


def secrets_in(service):
    dump = [program("pg_dump"), "--data-only", service.env["PAGEMILL_DATABASE_URL"]]
    rows = subprocess.run(dump, capture_output=True, text=True, check=True).stdout
    assert "COPY public.webhooks" in rows
    places = rows + service.logs
    return [s for s in SECRETS if s in places or s.encode().hex() in places]


def first_delivery(tenant, path):
    return wait_until(lambda: tenant.read(f"{path}/deliveries")["items"])[0]


def test_the_url_is_in_no_row_and_no_log_yet_its_owner_reads_it_back(service, tenant, peer):
    url, once = secret_url(peer), {"Idempotency-Key": "k"}
    peer.routes = {"/a": PAGE, "/hooks/pathtoken": 410}
    job_id = tenant.submit(PAGE, webhook_url=url, headers=once)
    batch = tenant.post("/v1/batches", json={"urls": [f"{peer.url}/a"], "webhook_url": url})

    for path in (f"/v1/jobs/{job_id}", batch.headers["Location"]):
        assert first_delivery(tenant, path)["url"] == url

    assert all("Authorization" in call.headers for call in peer.wait_for_calls(2, TARGET))
    assert tenant.submit(PAGE, webhook_url=url, headers=once) == job_id
    assert secrets_in(service) == []


def test_urls_that_were_stored_in_the_clear_are_sealed_and_still_deliver(service, tenant, peer):
    url, unserved = secret_url(peer), {"webhook_url": peer.url, "model": "olmocr-2"}
    peer.routes["/a"] = PAGE
    told = tenant.convert(PAGE, webhook_url=peer.url)["id"]
    first_delivery(tenant, f"/v1/jobs/{told}")
    job_id = tenant.submit(PAGE, **unserved)
    batch = tenant.post("/v1/batches", json={"urls": [f"{peer.url}/a"], **unserved})
    columns = {"jobs": "webhook_url", "batches": "webhook_url", "webhooks": "url"}
    for table, column in columns.items():
        service.database.rows(
            f"UPDATE {table} SET {column} = :url WHERE tenant_id = :id AND {column} IS NOT NULL",
            url=url,
            id=tenant.id,
        )
    # An empty one was stored as it came, and meant none.
    service.database.rows("UPDATE jobs SET webhook_url = '' WHERE public_id = :id", id=told)

    wait_until(lambda: not secrets_in(service), what="the URLs to be sealed")

    tenant.post(f"/v1/jobs/{told}/deliveries")
    tenant.post(f"/v1/jobs/{job_id}/cancel")
    tenant.post(f"{batch.headers['Location']}/cancel")
    types = {call.event["type"] for call in peer.wait_for_calls(3, TARGET)}
    assert types == {"job.succeeded", "job.cancelled", "batch.cancelled"}


def test_a_url_under_a_replaced_key_is_given_up_with_the_reason(service, tenant, peer):
    job_id = tenant.submit(PAGE, webhook_url=peer.url, model="olmocr-2")
    service.database.rows(
        "UPDATE jobs SET webhook_url = :url WHERE public_id = :id",
        url=seal_url(Vault("lost" * 8), peer.url),
        id=job_id,
    )
    tenant.post(f"/v1/jobs/{job_id}/cancel")

    delivery = first_delivery(tenant, f"/v1/jobs/{job_id}")

    assert "secret key was replaced" in delivery["error"]["detail"]
    assert (delivery["url"], delivery["next_attempt_at"]) == (f"127.0.0.1:{peer.port}", None)


@settings(max_examples=40)
@given(
    st.sampled_from(["a.example", "u:p@a.example:81", "[2001:db8::1]"]), st.text("a/?#%2F @:é名")
)
def test_any_url_comes_back_whole_and_is_stored_as_one_that_leads_nowhere(host, rest):
    vault, url = Vault("key" * 11), f"https://{host}/{rest}"

    stored = seal_url(vault, url)

    assert open_url(vault, stored) == url
    assert host_of(stored) == host_of(url)
    assert WebTarget.parse(stored).host.endswith(".invalid")
