"""Moving a batch on by one step: list some inputs, admit as many as there is room for, or end."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import structlog

from pagemill_core import batch_fields
from pagemill_core.errors import (
    AlreadyConverted,
    FetchFailed,
    OutputFailed,
    RequestError,
    Unavailable,
    UrlNotAllowed,
)
from pagemill_core.export_names import BATCH_FIELDS_SUFFIX, FIELDS_SUFFIX, SUFFIXES, export_names
from pagemill_core.ledger.batches import batch_steps
from pagemill_core.ledger.batches.batch_controls import Input
from pagemill_core.ledger.batches.batch_steps import BatchClaim, BatchLost, Pause
from pagemill_core.ledger.tenants.accounts import require_grant
from pagemill_core.ledger.tenants.waiting_limit import held_back, share_of_batches, waiting_work
from pagemill_core.resources import Reason
from pagemill_core.services import Services
from pagemill_core.storage.checked_reads import LONE_FAULT_RETRY_SECONDS, is_lone_fault
from pagemill_core.storage.errors import ObjectMissing, StorageRefused, StorageUnavailable
from pagemill_core.storage.file_names import storable_name
from pagemill_core.storage.file_types import is_named_like_a_document
from pagemill_core.storage.s3_urls import S3Url
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.bulkhead import Bulkhead
from pagemill_worker.coordinator.stages.output_notes import is_converted
from pagemill_worker.coordinator.stages.result_files import write_file
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.setbacks import reason_for

log = structlog.get_logger()

MOST_UNFINISHED_JOBS = 10_000
# Their pages are not counted yet, so this bounds how many may be fetched only to be held.
MOST_UNSPLIT_JOBS = 200
PAUSE_SECONDS = 0.5

_OUR_FIGURE = re.compile(r"\.figures/p\d+-\d+\.jpg$")
_RESULT_SUFFIXES = (*SUFFIXES.values(), FIELDS_SUFFIX, ".md", ".json")
_HELD_BACK = Pause(PAUSE_SECONDS, held_back("More of this batch"))


class _ListingFailed(Exception):
    """The store fails on this listing, and works otherwise."""


def batch_bulkhead(services: Services) -> Bulkhead[BatchClaim]:
    def claim(held: Collection[BatchClaim]) -> BatchClaim | None:
        # One step at a time for each tenant, so that two batches never fill the same room.
        lease, busy = services.settings.lease_seconds, [claim.tenant_id for claim in held]
        return batch_steps.claim_batch(services.database, lease_seconds=lease, busy_tenants=busy)

    return Bulkhead(4, Leases(services, batch_steps.renew), claim, partial(_work, services))


def _work(services: Services, claim: BatchClaim, _: Cancellation) -> None:
    pause = Pause(PAUSE_SECONDS)
    with structlog.contextvars.bound_contextvars(batch=claim.batch_id), suppress(BatchLost):
        try:
            pause = _step(services, claim)
        except (FetchFailed, OutputFailed) as error:
            days = services.settings.retention_days
            batch_steps.fail_batch(services.database, claim, error, retention_days=days)
        except _ListingFailed as failure:
            reason = Reason(code="retrying", detail=f"{failure} It is tried again.")
            delay = LONE_FAULT_RETRY_SECONDS[claim.listing_failures]
            pause = Pause(delay, reason, is_listing_failure=True)
        except Unavailable as outage:
            log.warning("batch postponed", reason=str(outage))
            if isinstance(outage, StorageUnavailable):
                pause = Pause(PAUSE_SECONDS, reason_for(outage))
    despite_outages(batch_steps.reschedule, services.database, claim, pause)


def _step(services: Services, claim: BatchClaim) -> Pause:
    database, limit = (
        services.database,
        claim.max_waiting_pages or services.settings.max_waiting_pages,
    )
    if claim.is_deleted:
        batch_steps.drop_if_purged(database, claim)
        return Pause(PAUSE_SECONDS)
    is_listing = claim.listing_cursor is not None
    if is_listing:
        _list(services, claim)
    unfinished, unsplit = batch_steps.unfinished_jobs(database, claim)
    waiting = waiting_work(database, claim.tenant_id)
    for_pages = share_of_batches(limit) - waiting.pages - waiting.held_in_batches
    room = max(0, min(MOST_UNFINISHED_JOBS - unfinished, MOST_UNSPLIT_JOBS - unsplit, for_pages))
    is_held = for_pages <= 0
    if claim.retry_cursor is not None:
        if not batch_steps.retry_some_jobs(database, claim, limit=room, max_waiting_pages=limit):
            is_held = True
    elif inputs := batch_steps.next_inputs(database, claim, limit=max(room, 1)):
        if room and not _admit(services, claim, {entry.id: entry.name for entry in inputs}):
            return Pause(0)
    elif unfinished:
        is_held = waiting.held_in_batches > 0
    elif not is_listing:
        if claim.fields_schema and claim.output:
            _write_fields(services, claim, S3Url.parse(claim.output))
        days = services.settings.retention_days
        batch_steps.conclude_batch(database, claim, retention_days=days)
    return Pause(0) if is_listing else _HELD_BACK if is_held else Pause(PAUSE_SECONDS)


def _write_fields(services: Services, claim: BatchClaim, output: S3Url) -> None:
    database, own_bucket = services.database, services.settings.s3_bucket
    lines = batch_fields.batch_fields(database, services.storage, claim.tenant_id, claim.batch_id)
    key, target = output.key + claim.batch_id, services.storage.in_bucket(output.bucket)
    try:
        require_grant(database, claim.tenant_id, output, write=True, own_bucket=own_bucket)
        write_file(
            target, key + BATCH_FIELDS_SUFFIX, batch_fields.MEDIA_TYPE, lines, Cancellation()
        )
    except (UrlNotAllowed, StorageRefused):
        raise OutputFailed(
            f"The batch's fields could not be written to {output}. They can be read here."
        ) from None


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
    database, own_bucket = services.database, services.settings.s3_bucket
    prefix = S3Url.parse(claim.prefix)
    try:
        require_grant(database, claim.tenant_id, prefix, write=False, own_bucket=own_bucket)
        bucket = services.storage.in_bucket(prefix.bucket)
        keys = [key for key, _ in bucket.list(prefix.key, after=claim.listing_cursor)]
    except UrlNotAllowed as refusal:
        raise FetchFailed(refusal.detail) from None
    except (StorageRefused, ObjectMissing) as refused:
        raise FetchFailed(
            f"Storage refused to list {prefix} ({getattr(refused, 'reason', 'not found')}). "
            "The service's own S3 credentials must be able to."
        ) from None
    except StorageUnavailable as error:
        if not is_lone_fault(services.storage, error):
            raise
        detail = f"Storage fails to list {prefix}."
        if claim.listing_failures >= len(LONE_FAULT_RETRY_SECONDS):
            raise FetchFailed(detail) from None
        raise _ListingFailed(detail) from None
    listed = {*keys, claim.listing_cursor}
    inputs = [
        Input(storable_name(url.key.removeprefix(prefix.key)), services.vault.seal(str(url)))
        for url in (S3Url(prefix.bucket, key) for key in keys)
        if not (
            url.key.endswith("/")
            or url.is_reserved_in(own_bucket)
            or _is_result(claim, url, listed)
        )
    ]
    batch_steps.record_listing(database, claim, inputs, cursor=keys[-1] if keys else None)


def _is_result(claim: BatchClaim, url: S3Url, listed: Collection[str]) -> bool:
    """The output may lie within the prefix, or be the prefix itself, among the inputs."""
    if claim.output is None or not str(url).startswith(claim.output):
        return False
    if _OUR_FIGURE.search(url.key) or url.key.endswith(BATCH_FIELDS_SUFFIX):
        return True
    if not (suffix := next(filter(url.key.endswith, _RESULT_SUFFIXES), None)):
        return False
    stem, is_apart = url.key.removesuffix(suffix), not str(claim.prefix).startswith(claim.output)
    # A user's own PDF may well be called `letter.docx.pdf`, or lie in the folder of results.
    if suffix == ".pdf" and "pdf" not in _exports(claim):
        return f"{stem}.md" in listed
    return is_apart or stem in listed or is_named_like_a_document(stem)


def _exports(claim: BatchClaim) -> list[str]:
    return export_names(claim.retry.options.get("exports"))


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
        if notes is not None and is_converted(
            notes, claim.page_selection, _exports(claim), claim.fields_schema
        ):
            return AlreadyConverted(f"{stem}.md exists. Delete it to convert this file again.")
    return str(stem)
