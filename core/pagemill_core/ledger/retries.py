"""Reopening a final job, for some of its pages or for a document that never opened."""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from pagemill_core.database import Database, Row, Session
from pagemill_core.errors import InvalidOption, InvalidState, Unavailable
from pagemill_core.ledger.fleet import announce_pages
from pagemill_core.ledger.job_moves import lock_job, move_job
from pagemill_core.ledger.winding_down import wind_down
from pagemill_core.page_ranges import parse_ranges


@dataclass(frozen=True, slots=True)
class Retry:
    model: str
    options: dict[str, Any]
    pages: str | None = None
    password: bytes | None = None


def retry_job(database: Database, job_row: int, retry: Retry) -> None:
    if not finish_cancelling(database, job_row):
        raise Unavailable("The job's pages are still being cancelled. Try again shortly.")
    with database.transaction() as session:
        # The batch before its job. It will conclude anew; a cancelled one stays as it is.
        session.rows(
            """UPDATE batches SET status = 'running',
                   revision = revision + (status <> 'running')::int,
                   fence = fence + 1, due_at = now(), finished_at = NULL, expires_at = NULL,
                   error_code = NULL, error_detail = NULL
               WHERE id = (SELECT batch_id FROM jobs WHERE id = :job)
                 AND status NOT IN ('queued', 'cancelled') AND NOT is_deleted""",
            job=job_row,
        )
        reopen_job(session, job_row, retry)


def finish_cancelling(database: Database, job_row: int) -> bool:
    """False if some of the job's pages are still on their way to `cancelled`."""
    job = database.row(
        "SELECT revision FROM jobs WHERE id = :id AND stage = 'wind_down'", id=job_row
    )
    return job is None or wind_down(database, job_row, job.revision)


def reopen_job(session: Session, job_row: int, retry: Retry) -> None:
    # The job before its pages, for once: nobody else locks the pages of a settled job.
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
        change="""status = 'queued', revision = revision + 1, fence = fence + 1, stage = :stage,
            stage_due_at = now(), finished_at = NULL, expires_at = NULL, error_code = NULL,
            error_detail = NULL, model = CASE WHEN pages_total IS NULL THEN :model ELSE model END,
            options = CASE WHEN pages_total IS NULL AND model <> :model
                           THEN options - 'prompt' ELSE options END,
            page_model = :model, page_options = :options,
            password = coalesce(:password, password), pages_in_revision = :count,
            page_selection = coalesce(:selection, page_selection), pages_pending = :count,
            (pages_succeeded, pages_failed, pages_cancelled, pages_warned) = (
                SELECT count(*) FILTER (WHERE status = 'succeeded'),
                       count(*) FILTER (WHERE status = 'failed'),
                       count(*) FILTER (WHERE status = 'cancelled'),
                       count(*) FILTER (WHERE warnings <> '{}')
                FROM pages WHERE job_id = :id)""",
        guard="id = :id",
        id=job_row,
        stage=stage,
        model=retry.model,
        options=Jsonb(retry.options),
        password=retry.password if is_unopened else None,
        selection=retry.pages if is_unopened else None,
        count=len(numbers),
    )
    _record_reopened(session, job_row, numbers)
    session.rows("DELETE FROM previews WHERE job_id = :id AND error_detail IS NOT NULL", id=job_row)
    announce_pages(session, retry.model, len(numbers))


def _reopen_pages(session: Session, job: Row, retry: Retry) -> list[int]:
    ranges = parse_ranges(retry.pages) if retry.pages else []
    rows = session.rows(
        """WITH chosen AS (
               SELECT number, count(*) OVER () AS size FROM pages
               WHERE job_id = :job AND CASE WHEN :by_default THEN status <> 'succeeded'
               ELSE EXISTS (
                   SELECT FROM unnest(CAST(:firsts AS int[]), CAST(:lasts AS int[])) AS r (a, z)
                   WHERE number BETWEEN a AND coalesce(z, number)) END
           )
           UPDATE pages p SET status = 'pending', revision = :revision, model = :model,
               job_size = c.size, attempts = 0, interruptions = 0, strikes = 0, warnings = '{}',
               error_code = NULL, error_detail = NULL, finished_at = NULL, cache_key = NULL
           FROM chosen c WHERE p.job_id = :job AND p.number = c.number RETURNING p.number""",
        job=job.id,
        by_default=not ranges,
        firsts=[first for first, _ in ranges],
        lasts=[last for _, last in ranges],
        revision=job.revision + 1,
        model=retry.model,
    )
    numbers = {row.number for row in rows}
    for first, last in ranges:
        if (last or max(numbers, default=0)) < first or (last and not {first, last} <= numbers):
            missing = last if first in numbers else first
            raise InvalidOption(f"pages: page {missing} is not one of this job's pages.")
    return sorted(numbers)


def _record_reopened(session: Session, job_row: int, numbers: list[int]) -> None:
    session.rows(
        """WITH job AS (
               UPDATE jobs SET last_event = last_event + :count WHERE id = :job
               RETURNING last_event - :count AS before
           )
           INSERT INTO events (job_id, number, type, page, reason)
           SELECT :job, before + place, 'page.pending', page, 'retry'
           FROM job, unnest(CAST(:numbers AS int[])) WITH ORDINALITY AS reopened (page, place)""",
        job=job_row,
        count=len(numbers),
        numbers=numbers,
    )
