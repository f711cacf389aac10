"""Reopening a final job, for some of its pages or for a document that never opened."""

from dataclasses import dataclass
from typing import Any

from pagemill_core.errors import InvalidOption, InvalidState, Unavailable
from pagemill_core.ledger.jobs import reopening
from pagemill_core.ledger.jobs.job_moves import move_job
from pagemill_core.ledger.pages.tickets import announce_pages
from pagemill_core.ledger.pages.winding_down import wind_down
from pagemill_core.ledger.tenants.waiting_limit import require_room
from pagemill_core.page_ranges import merge_ranges, parse_ranges
from pagemill_core.postgres.database import Database, Row, Session

_REOPEN_JOB = """-- Begins the job's next revision. Only an unopened document changes its own model.
    UPDATE jobs SET status = 'queued', revision = revision + 1, fence = fence + 1, stage = :stage,
        stage_due_at = now(), finished_at = NULL, expires_at = NULL, error_code = NULL,
        error_detail = NULL, model = CASE WHEN pages_total IS NULL THEN :model ELSE model END,
        options = CASE WHEN pages_total IS NULL AND model <> :model
                       THEN options - 'prompt' ELSE options END,
        page_model = :model, page_options = :options, password = coalesce(:password, password),
        page_selection = coalesce(:selection, page_selection), pages_in_revision = :count,
        extraction_model = coalesce(:extraction_model, extraction_model), extraction_error = NULL,
        fields_made_from = CASE WHEN NOT :extracts_anew THEN fields_made_from END,
        healing_from = NULL, healings = 0, last_event = last_event + 1
    WHERE id = :id RETURNING *, record_job_move(jobs)"""

_REOPEN_PAGES = """-- Makes the chosen pages wait again; by default, all that did not succeed.
    WITH chosen AS (
        SELECT number, count(*) OVER () AS size FROM pages
        WHERE job_id = :job AND CASE WHEN :by_default THEN status <> 'succeeded'
                                ELSE mod(width_bucket(number, CAST(:edges AS int[])), 2) = 1 END
    )
    UPDATE pages p SET status = 'pending', attempts = 0, interruptions = 0, strikes = 0,
        warnings = '{}', error_code = NULL, error_detail = NULL, retry_error_code = NULL,
        retry_error_detail = NULL, finished_at = NULL, cache_key = NULL, revision = :revision,
        earlier = earlier_reading(p), model = :model, options = :options, job_size = c.size,
        losses = 0, failed_on = NULL, rereading = NULL, fallback_since = NULL
    FROM chosen c WHERE p.job_id = :job AND p.number = c.number RETURNING p.number"""


@dataclass(frozen=True, slots=True)
class Retry:
    model: str
    options: dict[str, Any]
    pages: str | None = None
    password: bytes | None = None
    max_waiting_pages: int | None = None
    extraction_model: str | None = None


def retry_job(database: Database, job_row: int, retry: Retry) -> None:
    if not finish_cancelling(database, job_row):
        raise Unavailable(reopening.PAGES_ARE_BUSY)
    with database.transaction() as session:
        statuses = ("running", "succeeded", "partial", "failed")
        reopening.reopen_batch(session, job_row, statuses=statuses, keeps_expiry=False)
        reopen_job(session, job_row, retry)
        if retry.max_waiting_pages:
            require_room(session, job_row, limit=retry.max_waiting_pages)


def finish_cancelling(database: Database, job_row: int) -> bool:
    """False if some of the job's pages are still on their way to `cancelled`."""
    job = database.row(
        "SELECT revision FROM jobs WHERE id = :id AND stage = 'wind_down'", id=job_row
    )
    return job is None or wind_down(database, job_row, job.revision)


def reopen_job(session: Session, job_row: int, retry: Retry) -> None:
    job = reopening.lock_job_and_pages(session, job_row)
    if job.stage is not None:
        raise InvalidState("The job is still at work. Wait for it to end, or cancel it first.")
    is_unopened = job.pages_total is None
    if is_unopened:
        numbers, stage = [], "split" if job.source_key else "fetch"
    else:
        numbers = _reopen_pages(session, job, retry)
        stage = "recognise" if numbers else "assemble"
    lacks_export = bool(job.pdf_export and job.pdf_export["error"])
    extracts_anew = bool(job.fields_schema) and bool(
        job.extraction_error
        or not job.fields_key
        or retry.extraction_model not in (None, job.extraction_model)
    )
    if stage == "assemble" and job.status == "succeeded" and not (lacks_export or extracts_anew):
        raise InvalidState("Every page succeeded. To read some again, name them in `pages`.")
    move_job(
        session,
        _REOPEN_JOB,
        id=job_row,
        stage=stage,
        model=retry.model,
        options=retry.options,
        password=retry.password if is_unopened else None,
        selection=retry.pages if is_unopened else None,
        count=len(numbers),
        extraction_model=retry.extraction_model,
        extracts_anew=extracts_anew,
    )
    reopening.record_page_changes(session, job_row, numbers, "retry")
    session.rows("DELETE FROM previews WHERE job_id = :id AND error_detail IS NOT NULL", id=job_row)
    announce_pages(session, retry.model, len(numbers))


def _reopen_pages(session: Session, job: Row, retry: Retry) -> list[int]:
    ranges = parse_ranges(retry.pages) if retry.pages else []
    rows = session.rows(
        _REOPEN_PAGES,
        job=job.id,
        by_default=not ranges,
        # A page lies in a run if an odd number of the edges are at or below it.
        edges=[edge for run in merge_ranges(ranges) for edge in (run.start, run.stop)],
        revision=job.revision + 1,
        model=retry.model,
        options=retry.options,
    )
    numbers = {row.number for row in rows}
    highest = max(numbers, default=0)
    for first, last in ranges:
        if (last or highest) < first or (last and not {first, last} <= numbers):
            missing = last if first in numbers else first
            raise InvalidOption(f"pages: page {missing} is not one of this job's pages.")
    return sorted(numbers)
