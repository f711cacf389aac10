"""Copying a document from the tenant's URL or bucket into our own storage."""

import time
from http.client import HTTPResponse, IncompleteRead
from urllib.parse import urljoin

from pagemill_core.errors import FetchFailed, TooLarge, UnsupportedType, UrlNotAllowed
from pagemill_core.ledger.jobs.stages import StageClaim, record_source
from pagemill_core.ledger.tenants.accounts import require_grant
from pagemill_core.services import Services
from pagemill_core.storage.bucket import CHUNK_BYTES, Download
from pagemill_core.storage.errors import DiskFull, ObjectMissing, StorageRefused, StorageUnavailable
from pagemill_core.storage.file_types import HTML, is_named_like_a_document
from pagemill_core.storage.object_keys import source_key
from pagemill_core.storage.s3_urls import S3Url
from pagemill_core.storage.sources import SourceWriter
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.outbound import OutOfTime, Unreachable, exchange
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.setbacks import reason_for
from pagemill_worker.runtime.unrecorded_objects import discard_unrecorded

MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_WEB_PAGE = (
    "the URL gave a web page, which may only ask you to sign in; "
    "to convert it, give a `filename` that ends in .html"
)


class FetchInterrupted(FetchFailed):
    """Worth another try."""


class DownloadWasted(FetchFailed):
    """The document was asked for, and could not be stored. Each new try costs its owner."""


def fetch(services: Services, claim: StageClaim, cancellation: Cancellation) -> None:
    assert claim.sealed_url
    url = services.vault.open(claim.sealed_url)
    key = source_key(claim.job_id, claim.fence)
    writer = SourceWriter(services.storage, key, max_bytes=services.settings.max_document_bytes)
    is_object = url.startswith("s3://")
    # A link may be good for one request only, so none is sent that is bound to be wasted.
    services.storage.admit()
    if not is_object:
        services.storage.check()
    try:
        if is_object:
            download = _open_object(services, claim, S3Url.parse(url))
            writer.expect(download.size)
            for chunk in download.chunks:
                cancellation.raise_if_cancelled()
                writer.write(chunk)
        else:
            _download(services, url, writer, cancellation)
        source = writer.describe(claim.filename)
        if source.media_type == HTML and not (
            is_object or is_named_like_a_document(claim.filename or "")
        ):
            raise UnsupportedType(_WEB_PAGE)
        writer.finish()
    except (UrlNotAllowed, TooLarge) as refusal:
        raise FetchFailed(f"The download was refused. {refusal.detail}") from None
    except StorageUnavailable as trouble:
        if is_object and not isinstance(trouble, DiskFull):
            raise
        detail = reason_for(trouble).detail
        raise DownloadWasted(f"The download could not be stored. {detail}") from trouble
    finally:
        writer.abandon()
    if not despite_outages(record_source, services.database, claim, source):
        discard_unrecorded(services, [key])


def _open_object(services: Services, claim: StageClaim, url: S3Url) -> Download:
    own_bucket = services.settings.s3_bucket
    # Again, as the grant may have been withdrawn since the job was submitted.
    require_grant(services.database, claim.tenant_id, url, write=False, own_bucket=own_bucket)
    try:
        return services.storage.in_bucket(url.bucket).open(url.key)
    except ObjectMissing:
        raise FetchFailed(f"There is no object at {url}.") from None
    except StorageRefused as refused:
        raise FetchFailed(
            f"Storage refused to give {url} ({refused.reason}). "
            "The service's own S3 credentials must be able to read it."
        ) from None


def _download(
    services: Services, url: str, writer: SourceWriter, cancellation: Cancellation
) -> None:
    seconds = services.settings.fetch_timeout_seconds
    deadline = time.monotonic() + seconds
    try:
        for _ in range(MOST_REDIRECTS + 1):
            with exchange(
                "GET", url, services.outbound, deadline=deadline, cancellation=cancellation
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


def _redirected(url: str, reply: HTTPResponse) -> str:
    # http.client reads headers as Latin-1, but servers send a raw path as UTF-8.
    location = reply.getheader("Location", "").encode("latin-1").decode(errors="replace")
    try:
        return urljoin(url, location)
    except ValueError:
        raise FetchFailed("The URL redirects to something that is no URL.") from None


def _read_body(reply: HTTPResponse, writer: SourceWriter) -> None:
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
