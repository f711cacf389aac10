"""The client behind a proxy that loses replies, refuses requests and cuts streams."""

import json
import time
from functools import partial
from types import SimpleNamespace

import pytest

import pagemill
from pagemill_core.ports import free_port
from tests.support.numbered_pages import numbered_document
from tests.support.relay import Relay, answer, lose_the_reply, rewrite


@pytest.fixture
def relayed(connect, relay, tenant):
    client = connect(relay.url, tenant.key)
    client.models()
    return client


@pytest.fixture
def pauses(monkeypatch):
    """Passes the client's pauses in no time."""
    pauses = []

    async def sleep(connections, seconds):
        pauses.append(seconds)

    for kind in ("AsyncConnections", "BlockingConnections"):
        monkeypatch.setattr(f"pagemill.connections.{kind}.sleep", sleep)
    clock = SimpleNamespace(monotonic=lambda: 1 + sum(pauses), time=time.time)
    monkeypatch.setattr("pagemill.transport.time", clock)
    return pauses


def test_a_request_whose_reply_is_lost_takes_effect_once(relayed, relay):
    relay.faults = {"POST /v1/jobs": [lose_the_reply]}
    job = relayed.convert(numbered_document(1)).job
    assert relay.seen.count("POST /v1/jobs") == 2
    assert [listed.id for listed in relayed.jobs()] == [job.id]

    relay.faults = {"POST": [lose_the_reply], "DELETE": [lose_the_reply]}
    assert relayed.wait(relayed.retry(job, pages=1)).revision == 2
    relayed.delete(job)
    assert list(relayed.jobs()) == []


def test_it_waits_as_long_as_it_is_told_and_backs_off(relayed, relay, pauses):
    relay.faults = {"GET": [answer(429, Retry_After=30), *[answer(502, b"<html>")] * 4]}

    assert relayed.models()

    assert pauses[0] >= 30
    assert pauses[1] < pauses[4] < 8


def test_it_gives_up_with_the_last_error_when_its_patience_ends(relayed, relay, pauses):
    refusal = json.dumps({"code": "a_new_code", "detail": "Later."}).encode()
    relay.faults = {"GET": [answer(503, refusal, Retry_After=50)] * 9}

    with pytest.raises(pagemill.ApiError) as raised:
        relayed.models()

    assert (raised.value.code, raised.value.retry_after, len(pauses)) == ("a_new_code", 50, 2)


def test_an_address_that_never_answered_is_soon_given_up(connect, pauses):
    with pytest.raises(pagemill.Unreachable, match="Connection refused"):
        connect(f"http://127.0.0.1:{free_port()}", "key").models()

    assert sum(pauses) <= 2


@pytest.mark.parametrize(
    "fault",
    [
        *(answer(200, body) for body in (b"<html>", b'{"status": "ok"}', b"[]", b"null")),
        answer(404),
        answer(302, Location="/login"),
    ],
)
def test_a_reply_that_is_not_the_services_is_named_so(connect, fault):
    with Relay(None) as relay:
        client = connect(relay.url, "key")
        on_a_job = (client.job, client.pages, client.retry, client.batches.retry)
        calls = [client.models, client.webhook_secret, partial(client.lines, "job_1", 1)]
        for call in (*calls, *(partial(method, "job_1") for method in on_a_job)):
            relay.faults = {"GET": [fault]}

            with pytest.raises(pagemill.ApiError, match="bad_response"):
                call()


def test_a_cut_event_stream_resumes_without_a_gap_or_a_repeat(relayed, relay, tenant):
    job = relayed.convert(numbered_document(3)).job
    relay.faults = {f"GET /v1/jobs/{job.id}/events": [rewrite(lambda body: body[:300])] * 2}

    events = [(event.id, event.type) for event in relayed.events(job)]

    assert events == [(event["id"], event["type"]) for event in tenant.events(job.id)]


def test_a_stream_that_is_refused_or_is_not_the_services_is_named_so(relayed, relay):
    job = relayed.submit(numbered_document(1))
    refusal = json.dumps({"code": "a_new_code", "detail": "No."}).encode()
    foreign = answer(200, b"id: one\ndata: hello\n\n", Content_Type="text/event-stream")
    faults = [answer(403, refusal), answer(200, b"<html>"), foreign]
    relay.faults = {f"GET /v1/jobs/{job.id}/events": faults}

    for code in ("a_new_code", "bad_response", "bad_response"):
        with pytest.raises(pagemill.ApiError, match=code):
            list(relayed.events(job))


def test_fields_and_statuses_of_a_newer_service_are_kept(relayed, relay):
    job = relayed.convert(numbered_document(1)).job
    news = {"status": "archived", "shelf": 4}
    relay.faults = {"GET": [rewrite(lambda body: json.dumps(json.loads(body) | news).encode())]}

    job = relayed.wait(job)

    assert (job.status, job.shelf) == ("archived", 4)
