"""HTTP with reused connections, a deadline, cancellation and cheap streaming.

It stands on `http.client`, the layer under requests and urllib3, because those hide the socket:
cancelling must shut it before the first byte arrives, and batching must pace its reads.
Proxy variables are never consulted.
"""

import io
import json
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from pagemill_core.errors import SetupError
from pagemill_worker.cancellation import Cancellation, shut
from pagemill_worker.model_client.errors import ServerCrashed, ServerDown

T = TypeVar("T")

CONNECT_SECONDS = 5.0
LONGEST_PAUSE_SECONDS = 0.04
BUFFER_BYTES = 64 * 1024


class _PacedReader(io.RawIOBase):
    """Lets tokens gather in the kernel between reads.

    Waking a thread for each token costs more than parsing it. The pause grows with the age of the
    reply, so that the end of a quick one is not noticed late.
    """

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self._socket = sock
        # Keeps the descriptor open when http.client closes a connection that is not kept alive.
        self._file = sock.makefile("rb", buffering=0)
        self._deadline = deadline
        self._first_byte_at: float | None = None
        self._next_read_at = 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (pause := self._next_read_at - time.monotonic()) > 0:
            time.sleep(pause)
        # Setting it is a system call, which a deadline that is right within a second can spare.
        if (seconds := _seconds_until(self._deadline)) + 1 < (self._socket.gettimeout() or 0):
            self._socket.settimeout(seconds)
        count = self._socket.recv_into(buffer)
        now = time.monotonic()
        self._first_byte_at = self._first_byte_at or now
        # TLS yields one record a read, however many have arrived.
        backlog = isinstance(self._socket, ssl.SSLSocket) and _has_input(self._socket)
        if count < len(buffer) and not backlog:
            self._next_read_at = now + min((now - self._first_byte_at) / 10, LONGEST_PAUSE_SECONDS)
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


class _PacedResponse(HTTPResponse):
    def __init__(self, sock: socket.socket, *, method: str, deadline: float) -> None:
        super().__init__(sock, method=method)
        self.fp.close()
        self.fp = io.BufferedReader(_PacedReader(sock, deadline), BUFFER_BYTES)


class _Unanswered(ServerCrashed):
    """The connection ended before the reply began."""


class Transport:
    def __init__(self, url: str, api_key: str | None) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host or parts.scheme not in ("http", "https") or "@" in parts.netloc:
            raise SetupError(
                "The model server's address must look like http://HOST:PORT or https://HOST/v1, "
                "without a user name or password."
            )
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise SetupError("The model server's key holds a line break or is not ASCII.")
        self._prefix = quote(parts.path.rstrip("/").removesuffix("/v1"), safe="/%:@")
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self._new_connection: Callable[[], HTTPConnection] = (
            partial(HTTPSConnection, host, port or 443, context=ssl.create_default_context())
            if parts.scheme == "https"
            else partial(HTTPConnection, host, port or 80)
        )
        self._headers = {"Content-Type": "application/json", "User-Agent": "pagemill"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key}"
        self._idle: deque[HTTPConnection] = deque()

    def exchange(
        self,
        path: str,
        body: bytes | None,
        read: Callable[[HTTPResponse], T],
        seconds: float,
        cancellation: Cancellation,
    ) -> T:
        """Sends a GET, or a POST of `body`, and returns what `read` makes of the response.

        A response that `read` leaves unfinished has its connection closed, which stops generation.
        Raises ServerDown, ServerCrashed, Cancelled, or TimeoutError after `seconds`.
        """
        deadline = time.monotonic() + seconds

        def over(connection: HTTPConnection) -> T:
            reusable = False
            try:
                with (
                    cancellation.interrupting(partial(shut, connection.sock)),
                    self._send(connection, path, body, deadline) as response,
                ):
                    result = read(response)
                    reusable = response.isclosed() and not response.will_close
                return result
            except TimeoutError:
                raise
            except (OSError, HTTPException) as error:
                raise ServerCrashed("The model server broke off its reply.") from error
            finally:
                if reusable and not cancellation.cancelled:
                    self._idle.append(connection)
                else:
                    connection.close()
                # Whatever a shut socket caused, the caller hears of the cancellation instead.
                cancellation.raise_if_cancelled()

        if (reused := self._take_idle()) is None:
            return over(self._connect())
        try:
            return over(reused)
        except _Unanswered as dropped:
            try:
                return over(self._connect())
            except ServerDown:
                # It was no idle time-out after all: the server died holding the first request.
                raise dropped from None

    def probe(self, path: str, seconds: float, document: object = None) -> tuple[int, bytes]:
        """The status and body of a GET, or a POST of JSON. Raises ServerDown if there are none."""
        body = None if document is None else json.dumps(document).encode()
        try:
            return self.exchange(
                path, body, lambda reply: (reply.status, reply.read()), seconds, Cancellation()
            )
        except (ServerCrashed, TimeoutError) as error:
            raise ServerDown(f"The model server at {self.url} does not answer.") from error

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def _take_idle(self) -> HTTPConnection | None:
        with suppress(IndexError):
            while _has_input((connection := self._idle.pop()).sock):
                connection.close()
            return connection
        return None

    def _connect(self) -> HTTPConnection:
        connection = self._new_connection()
        connection.timeout = CONNECT_SECONDS
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise ServerDown(
                f"The model server at {self.url} cannot be reached: {error.strerror or error}."
            ) from error
        return connection

    def _send(
        self, connection: HTTPConnection, path: str, body: bytes | None, deadline: float
    ) -> HTTPResponse:
        connection.response_class = partial(_PacedResponse, deadline=deadline)  # type: ignore[assignment]
        connection.sock.settimeout(_seconds_until(deadline))
        method = "GET" if body is None else "POST"
        try:
            # A server may answer 401 or 413 and hang up before it has read the body.
            with suppress(ConnectionError, ssl.SSLEOFError):
                connection.request(method, self._prefix + path, body, self._headers)
            return connection.getresponse()
        except (ConnectionError, ssl.SSLEOFError) as error:
            raise _Unanswered("The model server dropped the connection.") from error


def _seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _has_input(sock: socket.socket) -> bool:
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    return bool(poller.poll(0))
