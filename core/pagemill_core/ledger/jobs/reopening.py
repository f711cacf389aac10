"""What a retry, a healing and a recall share. Only these lock a job before its pages."""

import time
from collections.abc import Collection
from typing import Any

from psycopg import Rollback

from pagemill_core.errors import Unavailable
from pagemill_core.ledger.jobs.job_moves import lock_job
from pagemill_core.postgres.database import Row, Session

PAGES_ARE_BUSY = "The job's pages are still being cancelled or read. Try again shortly."
_TRIES_AT_THE_PAGES = 100

# Not NOWAIT, with which every busy page would be an error in Postgres's log.
_LOCK_PAGES = """-- Locks the job's pages, or some of them, and counts those that another holds.
    WITH wanted AS (
        SELECT FROM pages WHERE job_id = :job
          AND (:takes_all OR number IN (SELECT unnest(CAST(:numbers AS int[]))))
    )
    SELECT (SELECT count(*) FROM wanted) - count(*) AS busy FROM (
        SELECT FROM pages WHERE job_id = :job
          AND (:takes_all OR number IN (SELECT unnest(CAST(:numbers AS int[]))))
        FOR NO KEY UPDATE SKIP LOCKED) AS locked"""

_REOPEN_BATCH = """-- The job's batch will conclude anew, if it has one of these statuses.
    UPDATE batches SET status = 'running', revision = revision + (status <> 'running')::int,
        fence = fence + 1, due_at = now(), finished_at = NULL, error_code = NULL,
        error_detail = NULL, expires_at = CASE WHEN :keeps_expiry THEN expires_at END
    WHERE id = (SELECT batch_id FROM jobs WHERE id = :job)
      AND status = ANY(:statuses) AND NOT is_deleted"""

_RECOUNT = """-- Counts a locked job's pages anew, and writes an event for each of `numbers`.
    WITH job AS (
        UPDATE jobs SET last_event = last_event + :count,
            (pages_pending, pages_succeeded, pages_failed, pages_cancelled, pages_warned) = (
                SELECT count(*) FILTER (WHERE status = 'pending'),
                       count(*) FILTER (WHERE status = 'succeeded'),
                       count(*) FILTER (WHERE status = 'failed'),
                       count(*) FILTER (WHERE status = 'cancelled'),
                       count(*) FILTER (WHERE warnings <> '{}')
                FROM pages WHERE job_id = :job)
        WHERE id = :job RETURNING last_event - :count AS before
    )
    INSERT INTO events (job_id, number, type, page, reason)
    SELECT :job, before + place, 'page.' || status, page, coalesce(error_code, :reason)
    FROM job, unnest(CAST(:numbers AS int[])) WITH ORDINALITY AS changed (page, place),
        LATERAL (SELECT * FROM pages WHERE job_id = :job AND number = page LIMIT 1) AS p"""


def lock_batch(session: Session, job_row: int) -> None:
    session.rows(
        """SELECT 1 FROM batches WHERE id = (SELECT batch_id FROM jobs WHERE id = :job)
           FOR NO KEY UPDATE""",
        job=job_row,
    )


def lock_job_and_pages(session: Session, job_row: int, numbers: list[int] | None = None) -> Row:
    """All or none. Without `numbers` it takes every page, but none of a job that is at work.

    A claim or a cancel that began before a page was final still locks that page, and may then wait
    for the job. So this waits for no page, and lets go of the job between its tries.
    """
    for _ in range(_TRIES_AT_THE_PAGES):
        with session.driver.transaction():
            job = lock_job(session, job_row)
            takes_all = numbers is None and job.stage is None
            wanted = {"job": job_row, "takes_all": takes_all, "numbers": numbers}
            if (takes_all or numbers) and session.one(_LOCK_PAGES, **wanted).busy:
                raise Rollback
            return job
        time.sleep(0.02)
    raise Unavailable(PAGES_ARE_BUSY)


def reopen_batch(
    session: Session, job_row: int, *, statuses: Collection[str], keeps_expiry: bool
) -> None:
    """A batch is locked before its job."""
    session.rows(_REOPEN_BATCH, job=job_row, statuses=list(statuses), keeps_expiry=keeps_expiry)


def record_page_changes(session: Session, job_row: int, numbers: list[int], reason: str) -> None:
    session.rows(_RECOUNT, job=job_row, count=len(numbers), numbers=numbers, reason=reason)


def reader_of(page: Row, job: Row) -> tuple[str, dict[str, Any]]:
    """A page without options was read with its job's, but a prompt is for the job's model only."""
    if page.options is not None:
        return page.model, page.options
    is_own = page.model == job.model
    return page.model, {name: v for name, v in job.options.items() if is_own or name != "prompt"}
