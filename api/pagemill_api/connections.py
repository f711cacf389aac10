"""Limits on a connection that no route can set, and Uvicorn does not."""

import asyncio
import socket
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from pagemill_api.problems import PROBLEM_TYPE, problem_text
from pagemill_api.uploads.bodies import patience_after
from pagemill_core.errors import RequestTimeout, TooLarge
from pagemill_core.settings import KIB

HEAD_SECONDS = 30
LARGEST_HEAD_BYTES = 64 * KIB
MOST_PIPELINED = 100
UNREAD_SECONDS = 300


def drop_clients_that_stop_reading(
    listener: socket.socket, seconds: float = UNREAD_SECONDS
) -> None:
    """Only the kernel knows whether a reply moves. Accepted connections inherit the option."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(seconds * 1000))


class LimitedConnection(HttpToolsProtocol):
    _timer: asyncio.TimerHandle | None = None
    _give_up_at = 0.0
    _is_in_head = False
    # Since the last head ended or some body came. So the trailers of a chunked body count too.
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._allow(HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            room = LARGEST_HEAD_BYTES - self._head_bytes
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self._head_bytes >= LARGEST_HEAD_BYTES:
                detail = f"The URL and the headers are larger than {LARGEST_HEAD_BYTES:,} bytes."
                self._hang_up(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, TooLarge.code, detail)
            elif len(self.pipeline) > MOST_PIPELINED:
                self.transport.abort()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_in_head = True
        self._allow(HEAD_SECONDS)

    def on_headers_complete(self) -> None:
        self._is_in_head, self._head_bytes = False, 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)
        if self._is_unattended:
            # The rest of a body that was refused, which is read only to be dropped.
            self._allow(patience_after(self._give_up_at - self.loop.time(), len(body)))

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self._is_unattended:
            self._allow(self.timeout_keep_alive)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # Any byte at all ends Uvicorn's own timer for an idle connection.
        if not self.transport.is_closing():
            self._allow(self.timeout_keep_alive)

    @property
    def _is_unattended(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _allow(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._give_up_at = self.loop.time() + seconds
        self._timer = self.loop.call_later(seconds, self._time_out)

    def _time_out(self) -> None:
        if self._is_unattended and not self.transport.is_closing():
            detail = f"The request's headers did not arrive within {HEAD_SECONDS} s."
            self._hang_up(HTTPStatus.REQUEST_TIMEOUT, RequestTimeout.code, detail)

    def _hang_up(self, status: int, code: str, detail: str) -> None:
        """With a reply only if a request has begun, and no other reply can be under way."""
        if self._is_in_head and self._is_unattended:
            body = problem_text(status, code, detail)
            head = f"content-type: {PROBLEM_TYPE}\r\ncontent-length: {len(body)}\r\n"
            self.transport.write(
                STATUS_LINE[status] + f"{head}connection: close\r\n\r\n{body}".encode()
            )
        self.transport.close()
