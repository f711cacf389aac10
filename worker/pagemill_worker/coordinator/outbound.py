"""Requests to addresses that tenants choose.

The name is resolved once, and the socket goes to an address that passed the check. A timer shuts
that socket, so a peer that trickles cannot stretch the time allowed.
"""

import base64
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse
from ipaddress import ip_address
from urllib.parse import unquote_to_bytes

from pagemill_core.addresses import AllowList, WebTarget, refusal
from pagemill_worker.cancellation import Cancellation, shut

CONNECT_SECONDS = 10


class Unreachable(Exception):
    """Its message is for the tenant, and names the host but never the rest of the URL."""


class OutOfTime(Unreachable):
    pass


@contextmanager
def exchange(
    method: str,
    url: str,
    allowed: AllowList,
    *,
    deadline: float,
    cancellation: Cancellation,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
) -> Iterator[HTTPResponse]:
    """Follows no redirect. Raises UrlNotAllowed, Unreachable or Cancelled, also from the block."""
    target = allowed.check(url)
    try:
        with ExitStack() as stack:
            plain = stack.enter_context(_connect(target, allowed, deadline))
            # A duplicate, because TLS takes the original over.
            handle = stack.enter_context(plain.dup())
            stack.enter_context(cancellation.interrupting(lambda: shut(handle)))
            timer = threading.Timer(deadline - time.monotonic(), shut, [handle])
            timer.daemon = True
            timer.start()
            stack.callback(timer.cancel)

            connection = HTTPConnection(target.host, target.port)
            stack.callback(connection.close)
            connection.sock = plain
            if target.is_https:
                connection.default_port = 443
                connection.sock = _tls().wrap_socket(plain, server_hostname=target.host)
            connection.request(method, target.path_and_query, body, _headers(target, headers))
            yield stack.enter_context(connection.getresponse())
    except (OSError, HTTPException) as error:
        _raise_if_stopped(target, deadline, cancellation)
        raise Unreachable(f"{target.host} {_describe(error)}") from None
    # A shut socket reads as the end of a reply that gave no length.
    _raise_if_stopped(target, deadline, cancellation)


def _connect(target: WebTarget, allowed: AllowList, deadline: float) -> socket.socket:
    answers = socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    addresses = [str(answer[4][0]) for answer in answers]
    failure: Exception = refusal(target.host)
    for address in addresses:
        if allowed.permits(target.host, ip_address(address)):
            seconds = min(CONNECT_SECONDS, max(deadline - time.monotonic(), 0.001))
            try:
                connected = socket.create_connection((address, target.port), seconds)
            except OSError as error:
                failure = error
            else:
                connected.settimeout(None)
                return connected
    raise failure


def _headers(target: WebTarget, extra: Mapping[str, str] | None) -> dict[str, str]:
    headers = {"User-Agent": "Pagemill", "Accept": "*/*", "Connection": "close", **(extra or {})}
    if target.credentials:
        encoded = base64.b64encode(unquote_to_bytes(target.credentials)).decode()
        headers["Authorization"] = f"Basic {encoded}"
    return headers


def _raise_if_stopped(target: WebTarget, deadline: float, cancellation: Cancellation) -> None:
    cancellation.raise_if_cancelled()
    if time.monotonic() >= deadline:
        raise OutOfTime(f"{target.host} did not finish in the time allowed") from None


def _describe(error: OSError | HTTPException) -> str:
    match error:
        case socket.gaierror():
            return "could not be resolved"
        case ssl.SSLCertVerificationError():
            return f"has a certificate that cannot be trusted ({error.verify_message})"
        case ssl.SSLError():
            return "failed the TLS handshake"
        case ConnectionRefusedError():
            return "refused the connection"
        case TimeoutError():
            return "did not accept the connection in time"
        case OSError():
            return f"broke the connection ({error.strerror or 'no reply'})"
    return "sent an incomplete or malformed reply"


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
