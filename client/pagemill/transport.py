"""HTTP to the service: the key, errors by their codes, and retries."""

import json
import os
import random
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import httpx2
from pydantic import ValidationError

from pagemill.connections import Connections
from pagemill.discovery import Address
from pagemill.downloads import replacing
from pagemill.errors import ApiError, Error, Unreachable
from pagemill.resources import Resource, SomeWork
from pagemill.uploads import Form

Result = TypeVar("Result")
Reply = TypeVar("Reply", bound=Resource)

PASSING_STATUSES = frozenset({408, 429, 502, 503, 504})
# A service that has never answered is more likely misspelt than restarting.
FIRST_CONTACT_SECONDS = 2
LONGEST_PAUSE_SECONDS = 8
LONGEST_LISTING = 1000


def segment(text: str) -> str:
    """Keeps an id or a name within one segment of a path."""
    if not text.strip("."):
        raise Error("not_found", f"{text!r} is not an id or a name.")
    return quote(text, safe="")


def idempotency_header(key: str | None) -> dict[str, bytes]:
    key = (key or "").strip() or str(uuid.uuid4())
    if set(key) & set("\0\n\v\f\r"):
        raise ValueError("`idempotency_key` must be one line of text.")
    return {"Idempotency-Key": key.encode("latin-1", "backslashreplace")}


class _Listing(Resource):
    items: list[Any]
    next_cursor: str | None


class Transport:
    def __init__(
        self, address: Address, connections: Connections, timeout: float, retry_seconds: float
    ) -> None:
        self._address, self.connections = address, connections
        self._timeout, self._retry_seconds = timeout, retry_seconds
        self._has_answered = False

    async def fetch(self, kind: type[Reply], method: str, path: str, **request: Any) -> Reply:
        """For requests that do no harm when they arrive twice."""
        return _parsed(kind, await self.persist(lambda: self.send(method, path, **request)))

    async def content(self, path: str) -> bytes:
        return (await self.persist(lambda: self.send("GET", path))).content

    async def download(self, path: str, target: Path) -> None:
        async def attempt() -> None:
            reply = await self.send("GET", path, stream=True)
            try:
                async with self.connections.entered(replacing(target)) as file:
                    await self.connections.copy(reply, file)
            finally:
                await self.connections.release(reply)

        await self.persist(attempt)

    async def listing(
        self, kind: type[Reply], path: str, limit: int | None = None, **filters: str | None
    ) -> AsyncIterator[Reply]:
        cursor, left = None, float("inf") if limit is None else limit
        while left > 0:
            query = {**filters, "limit": int(min(left, LONGEST_LISTING)), "cursor": cursor}
            given = {name: value for name, value in query.items() if value is not None}
            reply = await self.fetch(_Listing, "GET", f"{path}?{urlencode(given, doseq=True)}")
            for item in reply.items:
                yield kind.model_validate(item)
            left -= len(reply.items)
            if not (cursor := reply.next_cursor):
                return

    async def reopen(self, kind: type[SomeWork], path: str, options: dict[str, Any]) -> SomeWork:
        """Retries the job or batch once, however many attempts that takes."""
        revision = None

        async def attempt() -> SomeWork:
            nonlocal revision
            current = _parsed(kind, await self.send("GET", path))
            if revision not in (None, current.revision):
                return current  # The last attempt arrived, although its reply did not.
            revision = current.revision
            return _parsed(kind, await self.send("POST", f"{path}/retry", body=options))

        return await self.persist(attempt)

    async def delete(self, path: str) -> None:
        attempts = 0

        async def attempt() -> None:
            nonlocal attempts
            attempts += 1
            try:
                await self.send("DELETE", path)
            except ApiError as error:
                # An attempt whose reply was lost may have done it.
                if attempts == 1 or error.status != 404:
                    raise

        await self.persist(attempt)

    async def send(
        self,
        method: str,
        path: str,
        *,
        body: Form | dict[str, Any] | None = None,
        headers: Mapping[str, Any] = {},
        wait: float = 0,
        stream: bool = False,
    ) -> httpx2.Response:
        """One attempt; call it within `persist`."""
        content: Any = None
        if isinstance(body, Form):
            content, headers = self.connections.body(body.chunks()), {**headers, **body.headers}
        elif body is not None:
            content, headers = json.dumps(body), {**headers, "Content-Type": "application/json"}
        request = self.connections.pool.build_request(
            method,
            self._address.url + path + (f"?wait={round(wait, 3)}" if wait else ""),
            content=content,
            headers={**headers, "Authorization": f"Bearer {self._address.key}"},
            timeout=self._timeout + wait,
        )
        reply = await self.connections.send(request, stream=stream)
        self._has_answered = True
        if not reply.is_success:
            raise _refusal(reply)
        return reply

    async def persist(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Repeats the attempt while the service is away or busy, for `retry_seconds`."""
        pause, first_failure = 0.1, None
        while True:
            failure: Error
            try:
                return await attempt()
            except ApiError as error:
                if error.status not in PASSING_STATUSES:
                    raise
                failure, least = error, error.retry_after or 0
            except httpx2.RequestError as error:
                failure, least = self._unreachable(error), 0
            first_failure = first_failure or time.monotonic()
            patience = self._retry_seconds
            if not self._has_answered:
                patience = min(patience, FIRST_CONTACT_SECONDS)
            delay = least + pause * random.uniform(0.5, 1)
            if time.monotonic() + delay > first_failure + patience:
                raise failure
            await self.connections.sleep(delay)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _unreachable(self, error: httpx2.RequestError) -> Unreachable:
        host = urlsplit(self._address.url).netloc.rpartition("@")[2]
        return Unreachable(
            f"Pagemill does not answer at {host} ({_reason(error)}). "
            "Check the URL, and that the service is running."
        )


def not_pagemill(reply: httpx2.Response, what: str) -> ApiError:
    detail = f"The reply ({what}) is not Pagemill's. Check the URL, and any proxy on the way."
    return ApiError("bad_response", detail, reply.status_code, None)


def _reason(error: BaseException) -> str:
    """The system's own words where it has any: asyncio's errors often have none."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        cause = cause.__cause__ or cause.__context__
    return str(error) or type(error).__name__


def _parsed(kind: type[Reply], reply: httpx2.Response) -> Reply:
    try:
        return kind.model_validate(reply.json())
    except ValidationError as error:
        raise not_pagemill(reply, "JSON of another kind") from error
    except ValueError:
        raise not_pagemill(reply, "not JSON") from None


def _refusal(reply: httpx2.Response) -> ApiError:
    status = reply.status_code
    try:
        problem = reply.json()
        code, detail = str(problem["code"]), str(problem["detail"])
    except (ValueError, KeyError, TypeError):
        place = f", to {reply.headers['Location']}" if reply.has_redirect_location else ""
        code, detail = not_pagemill(reply, f"{status} {reply.reason_phrase}{place}").args
        if status == 413:
            code, detail = "too_large", "A proxy on the way to Pagemill refuses a body this large."
    return ApiError(code, detail, status, _seconds(reply.headers.get("Retry-After", "")))


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return None
