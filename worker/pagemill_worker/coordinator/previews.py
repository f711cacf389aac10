"""Rendering a page for a person to look at."""

from functools import partial

import structlog

from pagemill_core.errors import RenderFailed, SourceLost, Unavailable
from pagemill_core.ledger.pages import previews
from pagemill_core.ledger.pages.previews import Preview, PreviewClaim
from pagemill_core.services import Services
from pagemill_core.storage.checked_reads import digest_of, is_lone_fault
from pagemill_core.storage.errors import StorageUnavailable
from pagemill_core.storage.object_keys import preview_key
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.bulkhead import Bulkhead
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.local_documents import LocalDocuments
from pagemill_worker.runtime.unrecorded_objects import discard_unrecorded

log = structlog.get_logger()

RULE = ImageRule(longest_side=1800, jpeg_quality=85)


def preview_bulkhead(services: Services, documents: LocalDocuments) -> Bulkhead[PreviewClaim]:
    lease = services.settings.lease_seconds
    return Bulkhead(
        1,  # Which leaves a decoding process free for splits.
        Leases(services, previews.renew),
        claim=lambda _: previews.claim_preview(services.database, lease_seconds=lease),
        work=partial(_render, services, documents),
    )


def _render(
    services: Services, documents: LocalDocuments, claim: PreviewClaim, _: Cancellation
) -> None:
    key, rotation = preview_key(claim.job_id, claim.number, claim.fence), claim.rotation
    try:
        with documents.open_page(claim) as document:
            page = documents.decoder.render(
                document, claim.number, RULE, rotation=rotation, tiles=False
            )
        (image,) = page.images
        services.storage.put(key, image.data, image.media_type)
        preview, rotation = Preview(key, image_digest=digest_of(image.data)), page.rotation
    except (RenderFailed, SourceLost) as error:
        preview = Preview(error_detail=error.sentence)
    except (Unavailable, OSError) as outage:
        log.warning("preview postponed", job=claim.job_id, page=claim.number, reason=str(outage))
        if not (isinstance(outage, StorageUnavailable) and is_lone_fault(services.storage, outage)):
            return
        preview = Preview(error_detail="Storage failed to take it, though it works otherwise.")
    except Exception:
        log.exception("rendering a preview failed unexpectedly", job=claim.job_id)
        preview = Preview(error_detail="Pagemill itself failed on it. Its log has the cause.")
    if not previews.record_preview(services.database, claim, preview, rotation):
        discard_unrecorded(services, [key])
