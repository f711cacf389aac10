import datetime
import ipaddress
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pagemill_core.errors import ModelError, SetupError, Timeout
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.decoding.interface import PageImage
from pagemill_worker.model_client.chat import ABANDONED, ChatRequest
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import Rejected, ServerCrashed, ServerDown
from pagemill_worker.model_client.meter import Meter
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.profiles.catalogue import load_catalogue
from tests.support.model_server import (
    Crash,
    Drop,
    Hold,
    HttpError,
    Loop,
    Reply,
    ScriptedServer,
    StreamError,
    in_turn,
)
from tests.support.waiting import wait_until

PROFILE = load_catalogue(None)["lightonocr-2"]
REQUEST = ChatRequest(
    model=PROFILE.weights,
    image=PageImage(bytes(range(256)) * 40, "image/png", (1, 1)),
    prompt=None,
    prompt_first=False,
    max_tokens=4096,
    temperature=0.2,
    top_p=None,
    fields={},
)
DIALECTS = pytest.mark.parametrize("dialect", ["vllm", "llamacpp"])


def connect(url, *, timeout_seconds=60, slots=2, **settings):
    return closing(
        ModelClient(url, timeout_seconds=timeout_seconds, slots=Slots(slots), **settings)
    )


def ask(client, cancellation=None, is_hopeless=None, **changes):
    request = replace(REQUEST, **changes)
    return client.complete(request, cancellation or Cancellation(), Meter(), is_hopeless)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def client(server):
    with connect(server.url) as client:
        yield client


@DIALECTS
@pytest.mark.parametrize("streams", [True, False])
def test_a_reply_arrives_intact_over_one_connection(dialect, streams):
    text = 'data: [DONE]\n\n"content": "\\n" naïve 漢字 😀 \u2028 ' * 100
    server = ScriptedServer(script=in_turn(text), dialect=dialect, streams=streams)
    with server, connect(server.url + "/v1/") as client:
        replies = [ask(client), ask(client)]
    assert [(reply.text, reply.finish_reason) for reply in replies] == [(text, "stop")] * 2
    assert (replies[0].prompt_tokens, replies[0].completion_tokens) == (1000, len(text) // 4)
    assert server.connections == 1


@DIALECTS
def test_only_vllm_is_asked_to_send_several_tokens_at_a_time(dialect):
    with ScriptedServer(dialect=dialect) as server, connect(server.url) as client:
        client.check(PROFILE)
        assert ask(client).text == "Some text."
    assert ("stream_interval" in server.requests[0].body) == (dialect == "vllm")


def test_characters_that_cannot_be_stored_are_not_passed_on(server, client):
    server.script = in_turn("a\0b\ud83dc")
    assert ask(client).text == "ab\ufffdc"


@pytest.mark.parametrize("first", [True, False])
def test_the_image_and_any_prompt_reach_the_server_unchanged(server, client, first):
    prompt = 'Say "url": null, then "}]} – 請'
    ask(client, prompt=prompt, prompt_first=first, fields={"skip_special_tokens": False})
    [request] = server.requests
    assert (request.prompt, request.image_bytes) == (prompt, REQUEST.image.data)
    assert request.body["messages"][0]["content"][0]["type"] == ("text" if first else "image_url")
    assert request.body["skip_special_tokens"] is False
    assert "top_p" not in request.body


def test_proxy_variables_are_ignored(server, monkeypatch):
    with ScriptedServer() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        with connect(server.url) as client:
            ask(client)
    assert (proxy.connections, len(server.requests)) == (0, 1)


@DIALECTS
def test_the_check_tells_waiting_from_a_wrong_set_up(dialect):
    server = ScriptedServer(dialect=dialect, api_key="right", context_size=9000)
    with server, connect(server.url, api_key="right") as client:
        assert client.check(PROFILE).context_size == 9000
        with connect(server.url, api_key="wrong") as stranger:  # noqa: SIM117
            with pytest.raises(SetupError, match="refused the key"):
                stranger.check(PROFILE)
        with pytest.raises(SetupError, match="9000 tokens"):
            client.check(replace(PROFILE, context_size=9001))
        with pytest.raises(SetupError, match="needs other/model"):
            client.check(replace(PROFILE, weights="other/model"))
        with connect(server.url + "/x") as lost, pytest.raises(SetupError, match="no list"):
            lost.check(PROFILE)
        server.healthy = False
        with pytest.raises(ServerDown):
            client.check(PROFILE)
        server.stop()
        with pytest.raises(ServerDown):
            client.check(PROFILE)


@pytest.mark.parametrize(
    "url", ["localhost:8000", "ftp://127.0.0.1", "http://127.0.0.1:x", "http://a:secret@127.0.0.1"]
)
def test_a_malformed_address_is_a_set_up_error_that_does_not_repeat_it(url):
    with pytest.raises(SetupError) as caught:
        connect(url)
    assert "secret" not in caught.value.detail


@pytest.mark.parametrize(
    ("answer", "meaning"),
    [
        *((HttpError(status), ServerDown) for status in (401, 404, 429, 503)),
        (Crash(), ServerCrashed),
        (Drop(), ServerCrashed),
        (Drop(after="Half a page " * 200), ServerCrashed),
        (StreamError(message="EngineCore encountered an issue.", after="Half"), ServerCrashed),
        (HttpError(500, "Failed to parse input: private words"), ModelError),
        (StreamError(after="private words"), ModelError),
        (Reply("private words", "abort"), ModelError),
        (HttpError(200), ModelError),
        (HttpError(400, "Bad image {'input': 'private words'}"), Rejected),
        (StreamError(400), Rejected),
    ],
)
def test_each_failure_has_its_meaning_and_frees_the_slot(server, client, answer, meaning):
    server.script = in_turn(answer)
    with pytest.raises(meaning) as caught:
        ask(client)
    assert isinstance(caught.value, Rejected) == (meaning is Rejected)
    assert "private" not in str(caught.value)
    assert (len(server.requests), client.slots.in_use) == (1, 0)


def test_an_error_from_a_server_that_is_no_longer_healthy_is_a_crash(server, client):
    def fail_for_good(request):
        server.healthy = False
        return HttpError(500)

    server.script = fail_for_good
    with pytest.raises(ServerCrashed):
        ask(client)


def test_a_server_that_left_between_requests_is_down_and_is_found_again(server, client):
    ask(client)
    server.stop()
    with pytest.raises(ServerDown):
        ask(client)
    server.start()
    assert ask(client).text == "Some text."


def test_a_dropped_reused_connection_is_retried_once(server, client):
    server.script = in_turn("one", Drop(), "two", Drop())
    assert [ask(client).text, ask(client).text] == ["one", "two"]
    with pytest.raises(ServerCrashed):
        ask(client)
    assert len(server.requests) == 5


def test_a_request_that_kills_the_server_over_a_reused_connection_is_a_crash(server, client):
    server.script = in_turn("one", Crash())
    ask(client)
    with pytest.raises(ServerCrashed):
        ask(client)


def test_a_slow_reply_times_out_and_its_generation_is_stopped(server):
    server.script = in_turn(Hold(threading.Event()))
    with connect(server.url, timeout_seconds=0.3) as client, pytest.raises(Timeout):
        ask(client)
    wait_until(lambda: server.in_flight == 0)


@pytest.mark.slow
def test_a_stuck_engine_behind_a_healthy_server_is_not_the_pages_fault(server, monkeypatch):
    monkeypatch.setattr("pagemill_worker.model_client.client.PROBE_SECONDS", 2)
    server.answer_without_image = stuck = Hold(threading.Event(), ".")
    server.script = in_turn(stuck)
    with connect(server.url, timeout_seconds=0.3) as client:
        with pytest.raises(ServerCrashed, match="engine"):
            ask(client)
        with pytest.raises(ServerDown, match="stuck"):
            client.check(PROFILE)

        monkeypatch.undo()
        stuck.until.set()
        assert client.check(PROFILE)


@pytest.mark.slow
def test_an_engine_that_streams_is_not_stuck_however_long_its_queue(peer):
    def endless(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        while not peer.closing.wait(0.01):
            handler.wfile.write(b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n' * 200)

    peer.routes["/v1/chat/completions"] = endless
    with connect(peer.url, timeout_seconds=3) as client, pytest.raises(Timeout):
        ask(client)
    assert [call.path for call in peer.calls] == ["/v1/chat/completions", "/health"]


def test_a_proxy_that_has_lost_its_backend_is_waited_for(peer):
    models = b'{"data": [{"id": "%b"}]}' % PROFILE.weights.encode()
    with connect(peer.url) as client:
        peer.routes["/v1/models"] = 404
        with pytest.raises(SetupError):
            client.check(PROFILE)
        peer.routes["/v1/models"] = models
        client.check(PROFILE)

        peer.routes["/v1/models"] = 404
        with pytest.raises(ServerDown):
            client.check(PROFILE)


def test_cancelling_before_the_first_byte_shuts_the_socket_and_sends_nothing_again(server, client):
    server.script, cancellation = in_turn("warm", Hold(threading.Event())), Cancellation()
    ask(client)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask, client, cancellation)
        wait_until(lambda: server.in_flight)
        cancellation.cancel()
        with pytest.raises(Cancelled):
            asking.result()
    wait_until(lambda: server.disconnects)
    assert (len(server.requests), client.slots.in_use) == (2, 0)


def test_cancelling_in_the_middle_of_a_stream_is_no_crash(server, client):
    server.script, cancellation = in_turn(Loop()), Cancellation()
    with pytest.raises(Cancelled):
        ask(client, cancellation, lambda text: cancellation.cancel(), max_tokens=30_000)


def test_a_hopeless_reply_is_abandoned(server, client):
    server.script, server.context_size = in_turn(Loop(), "fresh"), 500_000
    reply = ask(client, is_hopeless=lambda text: len(text) > 1000, max_tokens=400_000)
    assert reply.finish_reason == ABANDONED
    assert 250 < reply.completion_tokens < 1000
    wait_until(lambda: server.disconnects)
    assert ask(client).text == "fresh"


def test_no_more_requests_are_in_flight_than_there_are_slots(server, client):
    release = threading.Event()
    server.script = in_turn(Hold(release))
    with ThreadPoolExecutor(6) as pool:
        replies = [pool.submit(ask, client) for _ in range(6)]
        wait_until(lambda: (server.in_flight, client.slots.waiting) == (2, 4))
        release.set()
    assert [reply.result().text for reply in replies] == ["Some text."] * 6
    assert server.peak_in_flight == 2


@pytest.mark.parametrize(("asked", "sent"), [(7000, 7000), (8000, None), (100_000, None)])
def test_max_tokens_is_kept_within_the_context(server, client, asked, sent):
    server.context_size = 8192
    client.check(PROFILE)
    ask(client, max_tokens=asked)
    assert [request.body.get("max_tokens") for request in server.requests] == [sent]


@DIALECTS
def test_an_image_too_large_for_the_context_names_the_remedy(dialect):
    server = ScriptedServer(dialect=dialect, context_size=500)
    with server, connect(server.url) as client, pytest.raises(Rejected, match="image_size"):
        ask(client)


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    name, now = x509.Name.from_rfc4514_string("CN=model"), datetime.datetime.now(datetime.UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = datetime.timedelta(days=1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    (path := tmp_path / "server.pem").write_bytes(
        certificate.add_extension(loopback, False).sign(key, None).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    with ScriptedServer(script=in_turn("word " * 2000), tls=tls) as server:
        with connect(server.url) as client, pytest.raises(ServerDown, match="certificate"):
            ask(client)
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        with connect(server.url) as client:
            assert [ask(client).text, ask(client).text] == ["word " * 2000] * 2
