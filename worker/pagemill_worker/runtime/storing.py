"""What is stored of a page: fresh from the pipeline, or copied from the tenant's cache."""

import hashlib
from dataclasses import dataclass, field, replace

from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.transitions import PageRecord, find_cached
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Usage
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import ObjectLost
from pagemill_core.storage.object_keys import page_key
from pagemill_core.storage.page_objects import NewObject, page_objects, read_whole
from pagemill_worker.reading.outcome import PageOutcome


@dataclass(frozen=True, slots=True)
class PageToStore:
    """What is to be written, and the record that will then point at it."""

    record: PageRecord
    objects: list[NewObject] = field(default_factory=list, repr=False)

    def without_text(self) -> "PageToStore":
        return PageToStore(replace(self.record, result_key=None))


def cache_key(claim: PageClaim, profile_fingerprint: str) -> bytes:
    # Only clean pages are cached, and those a fallback model never sees.
    options = claim.options.model_dump_json(exclude={"fallback_model", "exports", "has_schema"})
    source, needs_places = claim.source, claim.options.needs_places
    parts = (source.digest, claim.number, claim.place, profile_fingerprint, options, needs_places)
    return hashlib.sha256(repr(parts).encode()).digest()


def from_outcome(
    claim: PageClaim, outcome: PageOutcome, usage: Usage, cached_as: bytes | None
) -> PageToStore:
    key, page = page_key(claim.job_id, claim.number, claim.fence), outcome.page
    record = PageRecord(
        attempts=outcome.attempts,
        has_text=bool(page.blocks),
        error=outcome.error,
        method=outcome.method,
        warnings=outcome.warnings,
        figures=list(outcome.figures),
        rotation=page.rotation,
        agreement=outcome.agreement,
        checked_by=page.checked_by,
        confidence=page.confidence,
        original_size=list(page.size) if page.size else None,
        sent_size=list(outcome.sent_size) if outcome.sent_size else None,
        usage=usage,
        cache_key=cached_as,
        result_key=key,
    )
    return PageToStore(record, list(page_objects(key, page, outcome.figures)))


def from_cache(
    database: Database, storage: Storage, claim: PageClaim, cached_as: bytes
) -> PageToStore | None:
    """A copy, so that deleting either job leaves the other whole."""
    hit = find_cached(database, claim, cached_as)
    if hit is None or hit.result_key is None:
        return None
    try:
        page, figures = read_whole(storage, hit.result_key, hit.figures)
    except ObjectLost:
        return None  # Or the earlier job was deleted a moment ago.
    key = page_key(claim.job_id, claim.number, claim.fence)
    return PageToStore(replace(hit, result_key=key), list(page_objects(key, page, figures)))
