"""A page's text and figures as objects: fresh from the model, or copied from the tenant's cache."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.transitions import PageRecord, find_cached
from pagemill_core.postgres.database import Database
from pagemill_core.resources import PageText, Usage
from pagemill_core.results import PAGE_TYPE, read_text, stored_text
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import ObjectLost, read_jpeg
from pagemill_core.storage.object_keys import figure_key, page_key
from pagemill_worker.reading.outcome import PageOutcome


@dataclass(frozen=True, slots=True)
class PageObjects:
    """What is to be written, and the record that will then point at it."""

    record: PageRecord
    contents: dict[str, bytes] = field(default_factory=dict, repr=False)

    def write(self, storage: Storage) -> None:
        for key, data in self.contents.items():
            is_text = key == self.record.result_key
            storage.put(key, data, PAGE_TYPE if is_text else "image/jpeg")


def cache_key(claim: PageClaim, profile_fingerprint: str) -> bytes:
    parts = (
        claim.source.digest,
        claim.number,
        profile_fingerprint,
        claim.options.model_dump_json(),
    )
    return hashlib.sha256(repr(parts).encode()).digest()


def from_outcome(claim: PageClaim, outcome: PageOutcome, cached_as: bytes) -> PageObjects:
    key = page_key(claim.job_id, claim.number, claim.fence)
    record = PageRecord(
        attempts=outcome.attempts,
        has_text=bool(outcome.blocks),
        error=outcome.error,
        method=outcome.method,
        warnings=list(outcome.warnings),
        figures=list(outcome.figures),
        rotation=outcome.rotation,
        agreement=outcome.agreement,
        original_size=list(outcome.original_size) if outcome.original_size else None,
        sent_size=list(outcome.sent_size) if outcome.sent_size else None,
        usage=Usage.model_validate(outcome.usage),
        cache_key=cached_as,
        result_key=key,
    )
    text = PageText.model_construct(markdown=outcome.markdown, blocks=list(outcome.blocks))
    return PageObjects(record, _contents(key, text, outcome.figures))


def _contents(key: str, text: PageText, figures: Mapping[str, bytes]) -> dict[str, bytes]:
    images = {figure_key(key, name): data for name, data in figures.items()}
    return {**images, key: stored_text(text, figures)}


def from_cache(
    database: Database, storage: Storage, claim: PageClaim, cached_as: bytes
) -> PageObjects | None:
    """A copy, so that deleting either job leaves the other whole."""
    hit = find_cached(database, claim, cached_as)
    if hit is None or hit.result_key is None:
        return None
    key = page_key(claim.job_id, claim.number, claim.fence)
    try:
        text = read_text(storage, hit.result_key)
        figures = {
            name: read_jpeg(
                storage, figure_key(hit.result_key, name), text.figure_digests.get(name)
            )
            for name in hit.figures
        }
    except ObjectLost:
        return None  # Or the earlier job was deleted a moment ago.
    return PageObjects(replace(hit, result_key=key), _contents(key, text, figures))
