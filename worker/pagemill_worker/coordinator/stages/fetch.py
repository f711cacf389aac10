"""Copying a document from the tenant's URL or bucket into our own storage."""

from pagemill_core.errors import FetchFailed, TooLarge, UrlNotAllowed
from pagemill_core.ledger.jobs.stages import StageClaim, record_source
from pagemill_core.ledger.tenants.accounts import require_grant
from pagemill_core.services import Services
from pagemill_core.storage.bucket import Download
from pagemill_core.storage.errors import DiskFull, ObjectMissing, StorageRefused, StorageUnavailable
from pagemill_core.storage.object_keys import source_key
from pagemill_core.storage.s3_urls import S3Url
from pagemill_core.storage.sources import SourceWriter
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.downloads import download, refuse_web_page
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.setbacks import reason_for
from pagemill_worker.runtime.unrecorded_objects import discard_unrecorded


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
            stored = _open_object(services, claim, S3Url.parse(url))
            writer.expect(stored.size)
            for chunk in stored.chunks:
                cancellation.raise_if_cancelled()
                writer.write(chunk)
        else:
            seconds = services.settings.fetch_timeout_seconds
            download(url, writer, services.outbound, seconds, cancellation)
        source = writer.describe(claim.filename)
        if not is_object:
            refuse_web_page(source, claim.filename)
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
