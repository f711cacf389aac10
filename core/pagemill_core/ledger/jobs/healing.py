"""Reopening a job whose objects are lost. Both the job's and each page's turns are counted."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from pagemill_core.broker.messages import JobChanged, Ticket, stage_queue
from pagemill_core.errors import NotFound, StorageFailed
from pagemill_core.ledger.jobs.job_moves import move_job
from pagemill_core.ledger.jobs.reopening import (
    lock_batch,
    lock_job_and_pages,
    reader_of,
    record_page_changes,
    reopen_batch,
)
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.ledger.pages.page_reads import MOST_LOSSES
from pagemill_core.ledger.pages.tickets import announce_pages
from pagemill_core.postgres.database import Database, Row, Session

MOST_HEALINGS = 5
HEALING_CANCELLED = "Storage lost this page, and reading it again was cancelled. Retry the job."
_LOST_TOO_OFTEN = (
    f"Storage lost this page's text {MOST_LOSSES + 1} times. "
    "The operator should look at the store; then retry the job."
)


class Loss(NamedTuple):
    number: int
    key: str
    """The page's `result_key`. A page that has been read anew since is left alone."""
    is_text: bool
    """Or else only its lines or a figure."""


# A page that had not succeeded loses only what was saved of it. One that is lost too often fails,
# as does any once the healing is cancelled; if only a figure is lost then, it keeps its text.
_WRITE_OFF = """-- Settles the losses that are not healed, and returns all that hit succeeded pages.
    WITH hit AS (
        SELECT number AS page, model, options, is_text, status = 'succeeded' AS had_succeeded,
               :is_cancelled OR (is_text AND losses >= :most) AS is_given_up
        FROM unnest(CAST(:numbers AS int[]), CAST(:keys AS text[]), CAST(:texts AS boolean[]))
            AS loss (number, result_key, is_text)
        JOIN pages USING (number, result_key) WHERE job_id = :job AND finished_at IS NOT NULL
    ), salvage AS (
        UPDATE pages SET lost_key = result_key, method = NULL FROM hit
        WHERE job_id = :job AND number = page AND NOT had_succeeded AND is_text
    ), cropped AS (
        UPDATE pages SET losses = :most FROM hit
        WHERE job_id = :job AND number = page AND NOT had_succeeded AND NOT is_text
    ), kept AS (
        UPDATE pages SET retry_error_code = :code, retry_error_detail = :detail,
            revision = :revision
        FROM hit
        WHERE job_id = :job AND number = page AND had_succeeded AND is_given_up AND NOT is_text
    ), failed AS (
        UPDATE pages SET lost_key = result_key, method = NULL, status = 'failed', warnings = '{}',
            cache_key = NULL, error_code = :code, error_detail = :detail, retry_error_code = NULL,
            retry_error_detail = NULL
        FROM hit WHERE job_id = :job AND number = page AND had_succeeded AND is_given_up AND is_text
    )
    SELECT * FROM hit WHERE had_succeeded ORDER BY page"""

# A page that lacks only a figure keeps its text, unless the new reading succeeds.
_READ_AGAIN = """-- Makes these succeeded pages wait again.
    UPDATE pages p SET status = 'pending', attempts = 0, interruptions = 0, strikes = 0,
        warnings = '{}', error_code = NULL, error_detail = NULL, retry_error_code = NULL,
        retry_error_detail = NULL, finished_at = NULL, cache_key = NULL, revision = :revision,
        losses = losses + 1, job_size = :job_size, failed_on = NULL, rereading = NULL,
        fallback_since = NULL,
        earlier = CASE WHEN NOT is_text THEN earlier_reading(p) END,
        lost_key = CASE WHEN is_text THEN result_key END,
        method = CASE WHEN NOT is_text THEN method END
    FROM unnest(CAST(:numbers AS int[]), CAST(:texts AS boolean[])) AS loss (page, is_text)
    WHERE job_id = :job AND number = page"""

# A loss must not prolong the keeping of a document, so the job and its batch keep their expiry.
_REOPEN_JOB = """-- Sends a final job back to its assembly.
    UPDATE jobs SET status = 'queued', healing_from = status, healings = :healings,
        revision = revision + 1, fence = fence + 1, stage = 'assemble', stage_due_at = now(),
        finished_at = NULL, error_code = NULL, error_detail = NULL, pages_in_revision = 0,
        is_healing_cancelled = false, unserved_since = NULL, last_event = last_event + 1
    WHERE id = :id RETURNING *, record_job_move(jobs)"""

_RESUME = """-- Ends the job's lease, and names the reader of its waiting pages.
    UPDATE jobs SET stage = :stage, lease_expires_at = NULL, page_model = :model,
        page_options = :options, pages_in_revision = pages_in_revision + :count
    WHERE id = :id"""


def report_loss(database: Database, job_row: int, revision: int, loss: Loss | None) -> bool:
    """For a reader, which saw the job at `revision`. False if the job has been healed too often.

    A final job goes back to its assembly, which looks at all its objects. Any other is on its way
    there, but need not make a reader wait for that.
    """
    with database.transaction() as session:
        lock_batch(session, job_row)
        job = lock_job_and_pages(session, job_row, [loss.number] if loss else [])
        if job.stage == "recognise" and loss:
            _reopen_pages(session, job, [loss])
        elif job.stage is None and job.revision == revision:
            if job.healings >= MOST_HEALINGS:
                return False
            _reopen_job(session, job, job.healings + 1)
    return True


def heal_afresh(database: Database, job_row: int) -> None:
    """For the user's retry, which gives the job and its pages all their turns again."""
    with database.transaction() as session:
        lock_batch(session, job_row)
        if (job := lock_job_and_pages(session, job_row)).stage is None:
            session.rows(
                """UPDATE pages SET losses = 0, retry_error_code = NULL, retry_error_detail = NULL
                   WHERE job_id = :id AND losses > 0""",
                id=job.id,
            )
            _reopen_job(session, job, 0)


def record_losses(database: Database, claim: StageClaim, losses: Collection[Loss]) -> None:
    """For an assembly, whose claim this ends. It is due again once the pages have been read."""
    with suppress(NotFound), database.transaction() as session:
        job = lock_job_and_pages(session, claim.job_row, [loss.number for loss in losses])
        if job.fence == claim.fence and job.lease_expires_at and job.stage == "assemble":
            _reopen_pages(session, job, losses)


def _reopen_job(session: Session, job: Row, healings: int) -> None:
    reopen_batch(session, job.id, statuses=("running", "succeeded", "partial"), keeps_expiry=True)
    move_job(session, _REOPEN_JOB, id=job.id, healings=healings)


def _reopen_pages(session: Session, job: Row, losses: Collection[Loss]) -> None:
    """Each is read as it was before. A job's waiting pages share one model and one set of options,
    so those that were read otherwise are left to the next assembly.
    """
    hits = _write_off(session, job, losses)
    healable = [hit for hit in hits if not hit.is_given_up]
    model, options = job.page_model, job.page_options
    if job.stage == "assemble" and healable:
        model, options = reader_of(healable[0], job)
    reopened = [hit for hit in healable if reader_of(hit, job) == (model, options)]
    numbers, texts = [hit.page for hit in reopened], [hit.is_text for hit in reopened]
    turn = {"job": job.id, "revision": job.revision, "job_size": len(losses)}
    session.rows(_READ_AGAIN, numbers=numbers, texts=texts, **turn)
    stage = "recognise" if reopened else job.stage
    session.rows(_RESUME, id=job.id, stage=stage, model=model, options=options, count=len(reopened))
    failed = [hit.page for hit in hits if hit.is_given_up and hit.is_text]
    record_page_changes(session, job.id, failed + numbers, "lost")
    announce_pages(session, model, len(reopened))
    session.announce(JobChanged(job.public_id, is_final=False))
    if stage == "assemble":
        session.announce(Ticket(stage_queue(stage)))


def _write_off(session: Session, job: Row, losses: Collection[Loss]) -> Sequence[Row]:
    numbers, keys, texts = map(list, zip(*losses, strict=True))
    is_cancelled = bool(job.healing_from) and job.is_healing_cancelled
    return session.rows(
        _WRITE_OFF,
        job=job.id,
        revision=job.revision,
        numbers=numbers,
        keys=keys,
        texts=texts,
        most=MOST_LOSSES,
        is_cancelled=is_cancelled,
        code=StorageFailed.code,
        detail=HEALING_CANCELLED if is_cancelled else _LOST_TOO_OFTEN,
    )
