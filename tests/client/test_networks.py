"""Proxies, private authorities and passwords in the URL."""

import ssl

import pytest

import pagemill
from tests.support.redis_servers import certificate
from tests.support.web_peer import WebPeer

SECRET = b'{"secret": "answered"}'


@pytest.fixture(autouse=True)
def no_network_settings(monkeypatch):
    for name in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name.upper()}_PROXY", raising=False)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)


def test_a_proxy_is_used_except_for_loopback(connect, peer, monkeypatch):
    elsewhere = f"http://127.0.0.2:{peer.port}"
    peer.routes["/v1/webhook-secret"] = peer.routes[f"{elsewhere}/v1/webhook-secret"] = SECRET
    monkeypatch.setenv("HTTP_PROXY", peer.url)
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{peer.port}")

    connect(elsewhere, "key").webhook_secret()
    connect(peer.url, "key").webhook_secret()

    assert [call.path.removesuffix("/v1/webhook-secret") for call in peer.calls] == [elsewhere, ""]


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_private_authority_is_trusted_only_when_named(connect, variable, tmp_path, monkeypatch):
    authority = certificate(tmp_path, "authority")
    own = certificate(tmp_path, "service", issuer=authority)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own, own.with_suffix(".key"))
    peer = WebPeer()
    peer._server.socket = context.wrap_socket(peer._server.socket, server_side=True)
    peer.routes["/v1/webhook-secret"] = SECRET

    def ask():
        return connect(f"https://127.0.0.1:{peer.port}", "key", retry_seconds=0).webhook_secret()

    with peer:
        with pytest.raises(pagemill.Unreachable, match="certificate verify failed"):
            ask()
        monkeypatch.setenv(variable, str(authority))
        assert ask() == "answered"
        monkeypatch.setenv(variable, "missing.pem")
        with pytest.raises(pagemill.Error, match="CA bundle"):
            ask()


def test_a_password_in_the_url_does_not_replace_the_key(connect, peer):
    peer.routes["/v1/webhook-secret"] = SECRET

    connect(f"http://user:password@127.0.0.1:{peer.port}", "key").webhook_secret()

    assert peer.calls[0].headers["Authorization"] == "Bearer key"
