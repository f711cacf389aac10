"""HTTP to the service: the key, errors by their codes, and patience."""

import random
import time
from collections.abc import Callable, Iterator
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter

from pagemill.discovery import Address
from pagemill.errors import ApiError, Error, Unreachable

Result = TypeVar("Result")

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


class Transport:
    def __init__(self, address: Address, *, timeout: float, retry_seconds: float) -> None:
        self.address = address
        self._timeout, self._retry_seconds = timeout, retry_seconds
        self._has_answered = False
        self._session = session = requests.Session()
        # As `auth`, because an entry in ~/.netrc would replace a plain header.
        session.auth = self._authorise
        session.mount(address.url, HTTPAdapter(pool_maxsize=64))
        parts = urlsplit(address.url)
        # No proxy can reach this machine's loopback.
        is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
        session.trust_env = not is_local

    def close(self) -> None:
        self._session.close()

    def json(self, method: str, path: str, **request: Any) -> Any:
        """For requests that do no harm when they arrive twice."""
        return self.persist(lambda: self.send(method, path, **request).json())

    def content(self, path: str) -> bytes:
        return self.persist(lambda: self.send("GET", path).content)

    def listing(self, path: str, limit: int | None = None, **filters: str | None) -> Iterator[Any]:
        cursor, left = None, float("inf") if limit is None else limit
        while left > 0:
            size = int(min(left, LONGEST_LISTING))
            reply = self.json("GET", path, params={**filters, "limit": size, "cursor": cursor})
            yield from reply["items"]
            left -= len(reply["items"])
            if not (cursor := reply["next_cursor"]):
                return

    def reopen(self, path: str, options: dict[str, Any]) -> Any:
        """Retries the job or batch once, however many attempts that takes."""
        revision = None

        def attempt() -> Any:
            nonlocal revision
            current = self.send("GET", path).json()
            if revision not in (None, current["revision"]):
                return current  # The last attempt arrived, although its reply did not.
            revision = current["revision"]
            return self.send("POST", f"{path}/retry", json=options).json()

        return self.persist(attempt)

    def delete(self, path: str) -> None:
        attempts = 0

        def attempt() -> None:
            nonlocal attempts
            attempts += 1
            try:
                self.send("DELETE", path)
            except ApiError as error:
                # An attempt whose reply was lost may have done it.
                if attempts == 1 or error.status != 404:
                    raise

        self.persist(attempt)

    def send(self, method: str, path: str, *, wait: float = 0, **request: Any) -> requests.Response:
        """One attempt; call it within `persist`."""
        if wait:
            request["params"] = {"wait": round(wait, 3)}
        reply = self._session.request(
            method,
            self.address.url + path,
            timeout=self._timeout + wait,
            allow_redirects=False,
            **request,
        )
        self._has_answered = True
        if reply.status_code >= 300:
            raise _refusal(reply)
        return reply

    def persist(self, attempt: Callable[[], Result]) -> Result:
        """Repeats the attempt while the service is away or busy, for `retry_seconds`."""
        pause, first_failure = 0.1, None
        while True:
            failure: Error
            try:
                return attempt()
            except ApiError as error:
                if error.status not in PASSING_STATUSES:
                    raise
                failure, least = error, error.retry_after or 0
            except requests.JSONDecodeError:
                raise Error("bad_response", _NOT_PAGEMILL.format(what="not JSON")) from None
            except requests.RequestException as error:
                failure, least = self._unreachable(error), 0
            first_failure = first_failure or time.monotonic()
            patience = self._retry_seconds
            if not self._has_answered:
                patience = min(patience, FIRST_CONTACT_SECONDS)
            delay = least + pause * random.uniform(0.5, 1)
            if time.monotonic() + delay > first_failure + patience:
                raise failure
            time.sleep(delay)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.address.key}"
        return request

    def _unreachable(self, error: BaseException) -> Unreachable:
        while (cause := error.__cause__ or error.__context__) is not None:
            error = cause
        host = urlsplit(self.address.url).netloc.rpartition("@")[2]
        return Unreachable(
            f"Pagemill does not answer at {host} ({getattr(error, 'strerror', None) or error}). "
            "Check the URL, and that the service is running."
        )


_NOT_PAGEMILL = "The reply ({what}) is not Pagemill's. Check the URL, and any proxy on the way."


def _refusal(reply: requests.Response) -> ApiError:
    status = reply.status_code
    try:
        problem = reply.json()
        code, detail = str(problem["code"]), str(problem["detail"])
    except (ValueError, KeyError, TypeError):
        place = f", to {reply.headers['Location']}" if reply.is_redirect else ""
        code, detail = "bad_response", _NOT_PAGEMILL.format(what=f"{status} {reply.reason}{place}")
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
