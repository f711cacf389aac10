"""Reopening a final job, for some of its pages or for a document that never opened."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from psycopg.errors import LockNotAvailable
from psycopg.types.json import Jsonb

from pagemill_core.errors import InvalidOption, InvalidState, Unavailable
from pagemill_core.ledger.fleet.registry import announce_pages
from pagemill_core.ledger.jobs.job_moves import lock_job, move_job
from pagemill_core.ledger.pages.page_moves import AS_EARLIER, REOPEN
from pagemill_core.ledger.pages.winding_down import wind_down
from pagemill_core.ledger.tenants.waiting_limit import require_room
from pagemill_core.page_ranges import merge_ranges, parse_ranges
from pagemill_core.postgres.database import Database, Row, Session

RECOUNT = """(pages_succeeded, pages_failed, pages_cancelled, pages_warned) = (
    SELECT count(*) FILTER (WHERE status = 'succeeded'), count(*) FILTER (WHERE status = 'failed'),
           count(*) FILTER (WHERE status = 'cancelled'), count(*) FILTER (WHERE warnings <> '{}')
    FROM pages WHERE job_id = :id)"""
_STILL_CANCELLING = "The job's pages are still being cancelled. Try again shortly."
_TRIES_AT_THE_PAGES = 100


@dataclass(frozen=True, slots=True)
class Retry:
    model: str
    options: dict[str, Any]
    pages: str | None = None
    password: bytes | None = None
    max_waiting_pages: int | None = None


def retry_job(database: Database, job_row: int, retry: Retry) -> None:
    if not finish_cancelling(database, job_row):
        raise Unavailable(_STILL_CANCELLING)
    with database.transaction() as session:
        statuses = ("running", "succeeded", "partial", "failed")
        reopen_batch(session, job_row, statuses=statuses, keeps_expiry=False)
        reopen_job(session, job_row, retry)
        if retry.max_waiting_pages:
            require_room(session, job_row, limit=retry.max_waiting_pages)


def reopen_batch(
    session: Session, job_row: int, *, statuses: Collection[str], keeps_expiry: bool
) -> None:
    """The job's batch, which is locked before it, will conclude anew if it has such a status."""
    session.rows(
        """UPDATE batches SET status = 'running', revision = revision + (status <> 'running')::int,
               fence = fence + 1, due_at = now(), finished_at = NULL, error_code = NULL,
               error_detail = NULL, expires_at = CASE WHEN :keeps_expiry THEN expires_at END
           WHERE id = (SELECT batch_id FROM jobs WHERE id = :job)
             AND status = ANY(:statuses) AND NOT is_deleted""",
        job=job_row,
        statuses=list(statuses),
        keeps_expiry=keeps_expiry,
    )


def finish_cancelling(database: Database, job_row: int) -> bool:
    """False if some of the job's pages are still on their way to `cancelled`."""
    job = database.row(
        "SELECT revision FROM jobs WHERE id = :id AND stage = 'wind_down'", id=job_row
    )
    return job is None or wind_down(database, job_row, job.revision)


def reopen_job(session: Session, job_row: int, retry: Retry) -> None:
    # The job before its pages, for once: nobody else changes the pages of a settled job.
    job = lock_job(session, job_row)
    if job.stage is not None:
        raise InvalidState("The job is still at work. Wait for it to end, or cancel it first.")
    is_unopened = job.pages_total is None
    if is_unopened:
        numbers, stage = [], "split" if job.source_key else "fetch"
    else:
        numbers = _reopen_pages(session, job, retry)
        stage = "recognise" if numbers else "assemble"
    if stage == "assemble" and job.status == "succeeded":
        raise InvalidState("Every page succeeded. To read some again, name them in `pages`.")
    move_job(
        session,
        change=f"""status = 'queued', revision = revision + 1, fence = fence + 1, stage = :stage,
            stage_due_at = now(), finished_at = NULL, expires_at = NULL, error_code = NULL,
            error_detail = NULL, model = CASE WHEN pages_total IS NULL THEN :model ELSE model END,
            options = CASE WHEN pages_total IS NULL AND model <> :model
                           THEN options - 'prompt' ELSE options END,
            page_model = :model, page_options = :options,
            password = coalesce(:password, password), pages_in_revision = :count,
            page_selection = coalesce(:selection, page_selection), pages_pending = :count,
            healing_from = NULL, healings = 0, {RECOUNT}""",
        guard="id = :id",
        id=job_row,
        stage=stage,
        model=retry.model,
        options=Jsonb(retry.options),
        password=retry.password if is_unopened else None,
        selection=retry.pages if is_unopened else None,
        count=len(numbers),
    )
    record_page_events(session, job_row, numbers, "page.pending", "retry")
    session.rows("DELETE FROM previews WHERE job_id = :id AND error_detail IS NOT NULL", id=job_row)
    announce_pages(session, retry.model, len(numbers))


def _lock_pages(session: Session, job_row: int) -> None:
    """All or none. A claim or a cancel that began before the job settled still locks its pages, and
    waits for any that are being changed, even with SKIP LOCKED. Waiting for it could deadlock.
    """
    for _ in range(_TRIES_AT_THE_PAGES):
        with suppress(LockNotAvailable), session.connection.transaction():
            session.rows(
                """SELECT count(*) FROM (
                       SELECT FROM pages WHERE job_id = :job FOR NO KEY UPDATE NOWAIT) AS locked""",
                job=job_row,
            )
            return
        time.sleep(0.02)
    raise Unavailable(_STILL_CANCELLING)


def _reopen_pages(session: Session, job: Row, retry: Retry) -> list[int]:
    _lock_pages(session, job.id)
    ranges = parse_ranges(retry.pages) if retry.pages else []
    rows = session.rows(
        f"""WITH chosen AS (
               SELECT number, count(*) OVER () AS size FROM pages
               WHERE job_id = :job AND CASE WHEN :by_default THEN status <> 'succeeded'
               ELSE mod(width_bucket(number, CAST(:edges AS int[])), 2) = 1 END
           )
           UPDATE pages p SET {REOPEN}, earlier = {AS_EARLIER}, revision = :revision,
               model = :model, options = :options, job_size = c.size, losses = 0
           FROM chosen c WHERE p.job_id = :job AND p.number = c.number RETURNING p.number""",
        job=job.id,
        by_default=not ranges,
        # A page lies in a run if an odd number of the edges are at or below it.
        edges=[edge for run in merge_ranges(ranges) for edge in (run.start, run.stop)],
        revision=job.revision + 1,
        model=retry.model,
        options=Jsonb(retry.options),
    )
    numbers = {row.number for row in rows}
    highest = max(numbers, default=0)
    for first, last in ranges:
        if (last or highest) < first or (last and not {first, last} <= numbers):
            missing = last if first in numbers else first
            raise InvalidOption(f"pages: page {missing} is not one of this job's pages.")
    return sorted(numbers)


def record_page_events(
    session: Session, job_row: int, numbers: list[int], kind: str, reason: str
) -> None:
    session.rows(
        """WITH job AS (
               UPDATE jobs SET last_event = last_event + :count WHERE id = :job
               RETURNING last_event - :count AS before
           )
           INSERT INTO events (job_id, number, type, page, reason)
           SELECT :job, before + place, :kind, page, :reason
           FROM job, unnest(CAST(:numbers AS int[])) WITH ORDINALITY AS reopened (page, place)""",
        job=job_row,
        count=len(numbers),
        numbers=numbers,
        kind=kind,
        reason=reason,
    )
