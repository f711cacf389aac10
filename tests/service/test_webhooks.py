"""Signed webhooks, from the outbox to the receiver."""

from datetime import UTC, datetime

import pytest
from standardwebhooks.webhooks import WebhookVerificationError

from pagemill_core.sealed_urls import seal_url
from pagemill_core.vault import Vault
from pagemill_worker.coordinator.webhooks.deliveries import (
    PER_HOST,
    PER_PATH,
    THREADS,
    retry_after_seconds,
)
from tests.support.numbered_pages import numbered_document
from tests.support.tenant import problem
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer, hang, redirect, trickle

PAGE = numbered_document(1)


def secret_of(tenant):
    return tenant.read("/v1/webhook-secret")["secret"]


def deliveries(tenant, job, count):
    def log():
        items = tenant.read(f"/v1/jobs/{job['id']}/deliveries")["items"]
        return items if len(items) >= count else None

    return wait_until(log, what=f"{count} deliveries")


def test_a_final_job_is_announced_with_a_signature_that_verifies(service, tenant, peer):
    job = tenant.convert(PAGE, webhook_url=f"{peer.url}/hook?token=a", metadata='{"名": "é"}')

    (call,) = peer.wait_for_calls(1)

    assert call.path == "/hook?token=a"
    event = call.verify(secret_of(tenant))
    assert event == {"type": "job.succeeded", "timestamp": job["finished_at"], "data": job}
    with pytest.raises(WebhookVerificationError):
        call.verify(secret_of(service.new_tenant()))


def test_every_revision_sends_its_own_webhook(tenant, peer):
    job = tenant.convert(b"%PDF-1.7\n%%EOF\n", webhook_url=peer.url)
    tenant.post(f"/v1/jobs/{job['id']}/retry")
    waiting = tenant.submit(PAGE, webhook_url=peer.url, model="olmocr-2")
    tenant.post(f"/v1/jobs/{waiting}/cancel")

    calls = peer.wait_for_calls(3)

    told = sorted((call.event["type"], call.event["data"]["revision"]) for call in calls)
    assert told == [("job.cancelled", 1), ("job.failed", 1), ("job.failed", 2)]
    assert len({call.headers["webhook-id"] for call in calls}) == 3


def test_failures_are_retried_on_the_schedule_under_one_id_and_logged(tenant, peer):
    answers = iter([lambda h: h.answer(500), redirect("/elsewhere"), lambda h: h.answer(404)])
    peer.routes["/"] = lambda handler: next(answers)(handler)
    job = tenant.convert(PAGE, webhook_url=peer.url)

    log = deliveries(tenant, job, 3)

    assert [(d["attempt"], d["status_code"], d["succeeded"]) for d in log] == [
        (1, 500, False),
        (2, 302, False),
        (3, 404, False),
    ]
    last, due = (
        datetime.fromisoformat(log[2][time]) for time in ("attempted_at", "next_attempt_at")
    )
    assert 3240 <= (due - last).total_seconds() <= 3960

    peer.routes["/"] = 204
    assert tenant.post(f"/v1/jobs/{job['id']}/deliveries").status_code == 202
    assert (
        deliveries(tenant, job, 4)[3].items()
        >= {"succeeded": True, "next_attempt_at": None}.items()
    )
    assert {(call.path, call.headers["webhook-id"]) for call in peer.calls} == {
        ("/", log[0]["webhook_id"])
    }


def test_gone_stops_the_retries_and_retry_after_delays_them(tenant, peer):
    peer.routes = {"/gone": 410, "/busy": lambda handler: handler.answer(429, Retry_After=7200)}

    gone, busy = (
        deliveries(tenant, tenant.convert(PAGE, webhook_url=peer.url + path), 1)[0]
        for path in peer.routes
    )

    assert gone["next_attempt_at"] is None
    last, due = (datetime.fromisoformat(busy[time]) for time in ("attempted_at", "next_attempt_at"))
    assert (due - last).total_seconds() == 7200


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("90", 90),
        ("Thu, 01 Jan 2026 00:01:00 GMT", 60),
        ("9" * 30, 86_400),
        ("soon", 0),
        ("²", 0),
        ("", 0),
    ],
)
def test_retry_after_is_read_in_both_forms_and_bounded(header, seconds):
    assert retry_after_seconds(header, datetime(2026, 1, 1, tzinfo=UTC)) == seconds


def test_after_a_rotation_both_secrets_verify(tenant, peer):
    old = secret_of(tenant)
    new = tenant.post("/v1/webhook-secret/rotate").json()["secret"]

    tenant.convert(PAGE, webhook_url=peer.url)

    (call,) = peer.wait_for_calls(1)
    assert old != new == secret_of(tenant)
    assert call.verify(old) == call.verify(new)


@pytest.mark.parametrize(
    "route", [hang, trickle(b"HTTP/1.1 200 OK\r\nX: ")], ids=["hangs", "trickles"]
)
def test_a_stuck_receiver_holds_up_no_other(service, tenant, peer, route):
    with WebPeer() as stuck:
        stuck.routes["/"] = route
        for _ in range(PER_PATH + 4):
            job_id = tenant.submit(PAGE, webhook_url=stuck.url, model="olmocr-2")
            tenant.post(f"/v1/jobs/{job_id}/cancel")
        stuck.wait_for_calls(PER_PATH)

        tenant.convert(PAGE, webhook_url=peer.url)

        peer.wait_for_calls(1)
        assert len(stuck.calls) == PER_PATH
        service.database.rows("DELETE FROM webhooks WHERE tenant_id = :id", id=tenant.id)


def owe_webhooks(service, tenant, urls):
    """As if a job had ended for each URL."""
    job_id = tenant.submit(PAGE, model="olmocr-2")
    vault = Vault(service.env["PAGEMILL_SECRET_KEY"])
    service.database.rows(
        """INSERT INTO webhooks (public_id, tenant_id, job_id, revision, type, url, host, payload)
           SELECT 'msg_' || n, tenant_id, id, n + 1, 'job.succeeded', url, split_part(url, '/', 4),
                  '{}'
           FROM jobs, unnest(CAST(:urls AS text[])) WITH ORDINALITY AS owed (url, n)
           WHERE public_id = :job""",
        job=job_id,
        urls=[seal_url(vault, url) for url in urls],
    )


def test_a_hanging_path_delays_no_other_tenant_and_no_other_path_on_its_host(service, tenant, peer):
    def announce(sender, path):
        job_id = sender.submit(PAGE, webhook_url=peer.url + path, model="olmocr-2")
        sender.post(f"/v1/jobs/{job_id}/cancel")

    peer.routes["/hang"] = hang
    owe_webhooks(service, tenant, [f"{peer.url}/hang?job={number}" for number in range(100)])
    peer.wait_for_calls(PER_PATH)

    announce(service.new_tenant(), "/other-tenant")
    announce(tenant, "/other-path")

    peer.wait_for_calls(1, "/other-tenant")
    peer.wait_for_calls(1, "/other-path")
    # Had they waited for a time-out, more of the backlog would have gone before them.
    assert len(peer.calls) == PER_PATH + 2
    service.database.rows("DELETE FROM webhooks WHERE tenant_id = :id", id=tenant.id)


@pytest.mark.slow
def test_many_tenants_with_hanging_receivers_leave_threads_for_another(deploy, peer):
    service = deploy(webhook_timeout_seconds=600)
    service.start_api()
    service.wait_for_api()
    with WebPeer() as one, WebPeer() as other:
        one.routes = other.routes = {f"/{number}": hang for number in range(PER_HOST)}
        for _ in range(5):
            urls = [stuck.url + path for stuck in (one, other) for path in stuck.routes]
            owe_webhooks(service, service.new_tenant(), urls)
        owe_webhooks(service, service.new_tenant(), [peer.url])
        service.start_coordinator()

        peer.wait_for_calls(1)
        wait_until(lambda: len(one.calls + other.calls) > THREADS // 2)


def test_a_webhook_to_an_address_that_is_not_allowed_is_refused_at_once(tenant):
    with WebPeer("127.0.0.2") as unlisted:
        assert problem(tenant.upload(PAGE, webhook_url=unlisted.url)) == (422, "url_not_allowed")


def test_there_is_nothing_to_send_again_without_a_webhook(tenant):
    job = tenant.convert(PAGE)

    assert problem(tenant.post(f"/v1/jobs/{job['id']}/deliveries")) == (409, "invalid_state")
