"""Moving a batch on by one step: list some inputs, admit as many as there is room for, or end."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import structlog

from pagemill_core.errors import (
    AlreadyConverted,
    FetchFailed,
    RequestError,
    Unavailable,
    UrlNotAllowed,
)
from pagemill_core.ledger import batch_steps
from pagemill_core.ledger.batch_steps import BatchClaim, BatchLost
from pagemill_core.ledger.batches import Input
from pagemill_core.ledger.tenants import require_grant
from pagemill_core.ledger.usage import waiting_work
from pagemill_core.s3_urls import S3Url
from pagemill_core.services import Services
from pagemill_core.sources import storable_name
from pagemill_core.storage import ObjectMissing, StorageRefused
from pagemill_worker.coordinator.desk import Desk
from pagemill_worker.coordinator.output_notes import is_converted
from pagemill_worker.inference.cancellation import Cancellation
from pagemill_worker.runtime.lifetime import despite_outages

log = structlog.get_logger()

MOST_UNFINISHED_JOBS = 10_000
# Their pages are not counted yet, so they bound how far a batch can overshoot the waiting limit.
MOST_UNSPLIT_JOBS = 200
PAUSE_SECONDS = 0.5

_OUR_FIGURE = re.compile(r"\.figures/p\d+-\d+\.jpg$")


def batch_desk(services: Services) -> Desk[BatchClaim]:
    lease = services.settings.lease_seconds
    return Desk(
        4,
        # One step at a time for each tenant, so that two batches never fill the same room.
        claim=lambda held: batch_steps.claim_batch(
            services.database, lease_seconds=lease, busy_tenants=[c.tenant_id for c in held]
        ),
        renew=partial(batch_steps.renew, services.database, lease_seconds=lease),
        work=partial(_work, services),
    )


def _work(services: Services, claim: BatchClaim, _: Cancellation) -> None:
    has_more = False
    with structlog.contextvars.bound_contextvars(batch=claim.batch_id), suppress(BatchLost):
        try:
            has_more = _step(services, claim)
        except FetchFailed as error:
            days = services.settings.retention_days
            batch_steps.fail_batch(services.database, claim, error, retention_days=days)
        except Unavailable as outage:
            log.warning("batch postponed", reason=str(outage))
    delay = 0 if has_more else PAUSE_SECONDS
    despite_outages(lambda: batch_steps.come_back(services.database, claim, delay=delay))


def _step(services: Services, claim: BatchClaim) -> bool:
    """True if the next step need not wait."""
    database = services.database
    if claim.is_deleted:
        batch_steps.drop_if_purged(database, claim)
        return False
    is_listing = claim.listing_cursor is not None
    if is_listing:
        _list(services, claim)
    unfinished, unsplit = batch_steps.unfinished_jobs(database, claim)
    room = _room(services, claim, unfinished, unsplit)
    if claim.retry_cursor is not None:
        batch_steps.retry_some_jobs(database, claim, limit=room)
    elif inputs := batch_steps.next_inputs(database, claim, limit=max(room, 1)):
        if room and not _admit(services, claim, {entry.id: entry.name for entry in inputs}):
            return True
    elif not (is_listing or unfinished):
        days = services.settings.retention_days
        batch_steps.conclude_batch(database, claim, retention_days=days)
    return is_listing


def _room(services: Services, claim: BatchClaim, unfinished: int, unsplit: int) -> int:
    _, waiting_pages = waiting_work(services.database, claim.tenant_id)
    # Half of the limit is left for the jobs that the tenant submits one by one.
    for_pages = (services.settings.max_waiting_pages + 1) // 2 - waiting_pages
    return max(0, min(MOST_UNFINISHED_JOBS - unfinished, MOST_UNSPLIT_JOBS - unsplit, for_pages))


def _admit(services: Services, claim: BatchClaim, names: dict[int, str]) -> int:
    """Returns how many of the inputs became jobs."""
    with ThreadPoolExecutor(8) as lookups:
        found = lookups.map(partial(_output_for, services, claim), names.values())
        verdicts = dict(zip(names, found, strict=True))
    skips = {key: v for key, v in verdicts.items() if isinstance(v, RequestError)}
    outputs = {key: v for key, v in verdicts.items() if not isinstance(v, RequestError)}
    batch_steps.admit(services.database, claim, outputs, skips)
    return len(outputs)


def _list(services: Services, claim: BatchClaim) -> None:
    assert claim.prefix
    assert claim.listing_cursor is not None
    prefix, own_bucket = S3Url.parse(claim.prefix), services.settings.s3_bucket
    try:
        require_grant(
            services.database, claim.tenant_id, prefix, write=False, own_bucket=own_bucket
        )
        bucket = services.storage.in_bucket(prefix.bucket)
        keys = [key for key, _ in bucket.list(prefix.key, after=claim.listing_cursor)]
    except UrlNotAllowed as refusal:
        raise FetchFailed(refusal.detail) from None
    except (StorageRefused, ObjectMissing) as refused:
        raise FetchFailed(
            f"Storage refused to list {prefix} ({getattr(refused, 'reason', 'not found')}). "
            "The service's own S3 credentials must be able to."
        ) from None
    inputs = [
        Input(storable_name(url.key.removeprefix(prefix.key)), services.vault.seal(str(url)))
        for url in (S3Url(prefix.bucket, key) for key in keys)
        if not (url.key.endswith("/") or url.is_reserved_in(own_bucket) or _is_result(claim, url))
    ]
    batch_steps.record_listing(services.database, claim, inputs, cursor=keys[-1] if keys else None)


def _is_result(claim: BatchClaim, url: S3Url) -> bool:
    """The output may lie within the prefix, or be the prefix itself."""
    if claim.output is None or not str(url).startswith(claim.output):
        return False
    return url.key.endswith((".md", ".json")) or bool(_OUR_FIGURE.search(url.key))


def _output_for(services: Services, claim: BatchClaim, name: str) -> str | RequestError | None:
    """Where the input's results go, or why it is skipped."""
    if claim.output is None:
        return None
    try:
        stem = S3Url.parse(claim.output).output_stem(name)
    except UrlNotAllowed as refusal:
        return refusal
    # Credentials that may only write cannot look; the input is then converted again.
    with suppress(StorageRefused):
        notes = services.storage.in_bucket(stem.bucket).notes(f"{stem.key}.md")
        if notes is not None and is_converted(notes, claim.page_selection):
            return AlreadyConverted(f"{stem}.md exists. Delete it to convert this file again.")
    return str(stem)
