"""The two ways to wait for the network, a file or the clock. All else is written once, as async."""

import asyncio
import os
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path
from typing import IO, Any, Generic, TypeVar
from urllib.parse import urlsplit

import httpx2

from pagemill.errors import Error

Pool = TypeVar("Pool", httpx2.Client, httpx2.AsyncClient)
Value = TypeVar("Value")

# Each waiting call holds a connection, so a bound would let them starve the other calls.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=64)
# Or a password in the URL would replace the key.
_AS_GIVEN = httpx2.Auth()
# Loading the authorities takes longer than many requests, and plain HTTP needs none.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class _Connections(Generic[Pool]):
    """A connection serves only its owner: the process, or the event loop, that opened it."""

    _kind: type[Pool]
    _owner: Callable[[], object]

    def __init__(self, url: str) -> None:
        self._url = url
        self._pools: dict[object, Pool] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._url,)

    @property
    def pool(self) -> Pool:
        if (pool := self._pools.get(owner := self._owner())) is None:
            for other in [*self._pools]:
                if isinstance(other, asyncio.AbstractEventLoop) and other.is_closed():
                    self._pools.pop(other, None)
            pool = self._pools.setdefault(owner, self._new_pool())
        return pool

    def _new_pool(self) -> Pool:
        parts = urlsplit(self._url)
        # No proxy can reach this machine's loopback.
        is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
        try:
            verify = _certificates() if parts.scheme == "https" else _NO_CERTIFICATES
            return self._kind(verify=verify, trust_env=not is_local, limits=_LIMITS)
        except (OSError, ValueError, httpx2.InvalidURL) as error:
            raise Error("setup", f"The proxy or the CA bundle cannot be used: {error}") from None


class AsyncConnections(_Connections[httpx2.AsyncClient]):
    _kind, _owner = httpx2.AsyncClient, staticmethod(asyncio.get_running_loop)

    async def send(self, request: httpx2.Request, *, stream: bool) -> httpx2.Response:
        reply = await self.pool.send(request, auth=_AS_GIVEN, stream=stream)
        if not reply.is_success:
            await reply.aread()
        return reply

    def events(self, reply: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
        return aiter(httpx2.EventSource(reply))

    async def copy(self, reply: httpx2.Response, file: IO[bytes]) -> None:
        async for chunk in reply.aiter_bytes():
            await asyncio.to_thread(file.write, chunk)

    async def release(self, reply: httpx2.Response) -> None:
        await reply.aclose()

    async def close(self) -> None:
        if pool := self._pools.pop(self._owner(), None):
            await pool.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def body(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk

    @staticmethod
    @asynccontextmanager
    async def entered(manager: AbstractContextManager[Value]) -> AsyncIterator[Value]:
        """On a thread. One cancelled as it enters is left when its generator is collected."""
        value = await asyncio.to_thread(manager.__enter__)
        try:
            yield value
        except BaseException as error:
            await asyncio.to_thread(manager.__exit__, type(error), error, error.__traceback__)
            raise
        await asyncio.to_thread(manager.__exit__, None, None, None)


class BlockingConnections(_Connections[httpx2.Client]):
    """Its coroutines block and never suspend, so they run without an event loop."""

    _kind, _owner = httpx2.Client, staticmethod(os.getpid)

    async def send(self, request: httpx2.Request, *, stream: bool) -> httpx2.Response:
        reply = self.pool.send(request, auth=_AS_GIVEN, stream=stream)
        if not reply.is_success:
            reply.read()
        return reply

    async def events(self, reply: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
        for event in httpx2.EventSource(reply):
            yield event

    async def copy(self, reply: httpx2.Response, file: IO[bytes]) -> None:
        file.writelines(reply.iter_bytes())

    async def release(self, reply: httpx2.Response) -> None:
        reply.close()

    async def close(self) -> None:
        if pool := self._pools.pop(self._owner(), None):
            pool.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def body(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        return chunks

    @staticmethod
    @asynccontextmanager
    async def entered(manager: AbstractContextManager[Value]) -> AsyncIterator[Value]:
        with manager as value:
            yield value


Connections = AsyncConnections | BlockingConnections


def _certificates() -> ssl.SSLContext:
    if not (bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")):
        return httpx2.create_ssl_context()
    if Path(bundle).is_dir():
        return ssl.create_default_context(capath=bundle)
    return ssl.create_default_context(cafile=bundle)
