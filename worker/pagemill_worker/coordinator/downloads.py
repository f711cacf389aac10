"""Downloading a document from a tenant's web address."""

import time
from http.client import HTTPResponse, IncompleteRead
from urllib.parse import urljoin

from pagemill_core.addresses import AllowList
from pagemill_core.errors import FetchFailed, UnsupportedType
from pagemill_core.storage.bucket import CHUNK_BYTES
from pagemill_core.storage.file_types import HTML, is_named_like_a_document
from pagemill_core.storage.sources import SourceMeter, StoredSource
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.outbound import OutOfTime, Unreachable, exchange

MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_WEB_PAGE = (
    "the URL gave a web page, which may only ask you to sign in; "
    "to convert it, give a `filename` that ends in .html"
)


class FetchInterrupted(FetchFailed):
    """Worth another try."""


def download(
    url: str, writer: SourceMeter, allowed: AllowList, seconds: float, cancellation: Cancellation
) -> None:
    deadline = time.monotonic() + seconds
    try:
        for _ in range(MOST_REDIRECTS + 1):
            with exchange(
                "GET", url, allowed, deadline=deadline, cancellation=cancellation
            ) as reply:
                if reply.status not in _REDIRECTS:
                    _read_body(reply, writer)
                    return
                url = _redirected(url, reply)
    except OutOfTime as error:
        raise FetchFailed(f"The download failed: {error} ({seconds:g} s).") from None
    except Unreachable as error:
        raise FetchInterrupted(f"The download failed: {error}.") from None
    raise FetchFailed(f"The URL redirects more than {MOST_REDIRECTS} times.")


def refuse_web_page(source: StoredSource, filename: str | None) -> None:
    if source.media_type == HTML and not is_named_like_a_document(filename or ""):
        raise UnsupportedType(_WEB_PAGE)


def _redirected(url: str, reply: HTTPResponse) -> str:
    # http.client reads headers as Latin-1, but servers send a raw path as UTF-8.
    location = reply.getheader("Location", "").encode("latin-1").decode(errors="replace")
    try:
        return urljoin(url, location)
    except ValueError:
        raise FetchFailed("The URL redirects to something that is no URL.") from None


def _read_body(reply: HTTPResponse, writer: SourceMeter) -> None:
    if reply.status != 200:
        may_pass = reply.status >= 500 or reply.status in (408, 429)
        raise (FetchInterrupted if may_pass else FetchFailed)(
            f"The URL answered with HTTP {reply.status}. Check that it is right and still valid."
        )
    writer.expect(reply.length or 0)
    while chunk := reply.read1(CHUNK_BYTES):
        writer.write(chunk)
    if reply.length:
        raise IncompleteRead(b"")
