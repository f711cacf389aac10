"""Reopening a job whose objects are lost. Both the job's and each page's turns are counted."""

from collections.abc import Collection
from typing import NamedTuple

from psycopg.types.json import Jsonb

from pagemill_core.broker.messages import JobChanged, Ticket, stage_queue
from pagemill_core.errors import StorageFailed
from pagemill_core.ledger.fleet.registry import announce_pages
from pagemill_core.ledger.jobs.job_moves import lock_job, move_job
from pagemill_core.ledger.jobs.job_reads import MOST_LOSSES
from pagemill_core.ledger.jobs.retries import RECOUNT, record_page_events, reopen_batch
from pagemill_core.ledger.jobs.stages import HELD, StageClaim
from pagemill_core.ledger.pages.page_moves import AS_EARLIER, REOPEN
from pagemill_core.postgres.database import Database, Row, Session

MOST_HEALINGS = 5
HEALING_CANCELLED = "Storage lost this page, and reading it again was cancelled. Retry the job."


class Loss(NamedTuple):
    number: int
    key: str
    """The page's `result_key`. A page that has been read anew since is left alone."""
    is_text: bool
    """Or else only its lines or a figure."""


_LOSSES = """unnest(CAST(:numbers AS int[]), CAST(:keys AS text[]), CAST(:texts AS boolean[]))
    AS loss (page, key, is_text)"""
_IS_HIT = "p.job_id = :job AND p.number = loss.page AND p.result_key = loss.key"
_OPTIONS = """coalesce(p.options, (
    SELECT CASE WHEN j.model = p.model THEN j.options ELSE j.options - 'prompt' END
    FROM jobs j WHERE j.id = :job))"""

# A page that had not succeeded loses only what was saved of it. One that is lost too often fails,
# as does any once the healing is cancelled; if only a figure is lost then, it keeps its text.
_WRITE_OFF = f"""
    WITH salvage AS (
        UPDATE pages p SET lost_key = result_key, method = NULL FROM {_LOSSES}
        WHERE {_IS_HIT} AND status IN ('failed', 'cancelled') AND is_text
    ), cropped AS (
        UPDATE pages p SET losses = {MOST_LOSSES} FROM {_LOSSES}
        WHERE {_IS_HIT} AND status IN ('failed', 'cancelled') AND NOT is_text
    ), kept AS (
        UPDATE pages p SET retry_error_code = '{StorageFailed.code}', retry_error_detail = :detail,
            revision = :revision
        FROM {_LOSSES} WHERE {_IS_HIT} AND status = 'succeeded' AND NOT is_text AND :is_cancelled
    )
    UPDATE pages p SET lost_key = result_key, method = NULL, status = 'failed', warnings = '{{}}',
        cache_key = NULL, error_code = '{StorageFailed.code}', error_detail = :detail,
        retry_error_code = NULL, retry_error_detail = NULL
    FROM {_LOSSES} WHERE {_IS_HIT} AND status = 'succeeded' AND is_text
        AND (losses >= {MOST_LOSSES} OR :is_cancelled)
    RETURNING number"""
_FIRST_READER = f"""
    SELECT model, {_OPTIONS} AS options FROM pages p, {_LOSSES}
    WHERE {_IS_HIT} AND status = 'succeeded' ORDER BY number LIMIT 1"""
# A page that lacks only a figure keeps its text, unless the new reading succeeds.
_READ_AGAIN = f"""
    UPDATE pages p SET {REOPEN}, revision = :revision, losses = losses + 1,
        job_size = cardinality(CAST(:numbers AS int[])),
        earlier = CASE WHEN NOT is_text THEN {AS_EARLIER} END,
        lost_key = CASE WHEN is_text THEN result_key END,
        method = CASE WHEN NOT is_text THEN method END
    FROM {_LOSSES}
    WHERE {_IS_HIT} AND status = 'succeeded' AND model = :model AND {_OPTIONS} = :options
        AND NOT :is_cancelled
    RETURNING number"""


def report_loss(database: Database, job_row: int, revision: int, loss: Loss | None) -> bool:
    """For a reader, which saw the job at `revision`. False if the job has been healed too often.

    A final job goes back to its assembly, which looks at all its objects. Any other is on its way
    there, but need not make a reader wait for that.
    """
    with database.transaction() as session:
        job = _lock(session, job_row)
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
        if (job := _lock(session, job_row)).stage is None:
            session.rows(
                """UPDATE pages SET losses = 0, retry_error_code = NULL, retry_error_detail = NULL
                   WHERE job_id = :id AND losses > 0""",
                id=job.id,
            )
            _reopen_job(session, job, 0)


def record_losses(database: Database, claim: StageClaim, losses: Collection[Loss]) -> None:
    """For an assembly, whose claim this ends. It is due again once the pages have been read."""
    with database.transaction() as session:
        if job := session.row(
            f"SELECT * FROM jobs WHERE {HELD} AND stage = 'assemble' FOR NO KEY UPDATE",
            id=claim.job_row,
            fence=claim.fence,
        ):
            _reopen_pages(session, job, losses)


def _lock(session: Session, job_row: int) -> Row:
    session.rows(
        """SELECT 1 FROM batches WHERE id = (SELECT batch_id FROM jobs WHERE id = :job)
           FOR NO KEY UPDATE""",
        job=job_row,
    )
    return lock_job(session, job_row)


def _reopen_job(session: Session, job: Row, healings: int) -> None:
    """It and its batch keep their expiry: a loss must not prolong the keeping of a document."""
    reopen_batch(session, job.id, statuses=("running", "succeeded", "partial"), keeps_expiry=True)
    move_job(
        session,
        change="""status = 'queued', healing_from = status, healings = :healings,
            revision = revision + 1, fence = fence + 1, stage = 'assemble', stage_due_at = now(),
            finished_at = NULL, error_code = NULL, error_detail = NULL, pages_in_revision = 0,
            is_healing_cancelled = false, unserved_since = NULL""",
        guard="id = :id",
        id=job.id,
        healings=healings,
    )


def _reopen_pages(session: Session, job: Row, losses: Collection[Loss]) -> None:
    """The job is locked before these pages, for once: they are final, so no worker wants them.

    Each is read as it was before. A job's waiting pages share one model and one set of options, so
    those that were read otherwise are left to the next assembly.
    """
    numbers, keys, texts = map(list, zip(*losses, strict=True))
    chosen = {"job": job.id, "numbers": numbers, "keys": keys, "texts": texts}
    is_cancelled = bool(job.healing_from) and job.is_healing_cancelled
    turn = {"revision": job.revision, "is_cancelled": is_cancelled}
    detail = (
        HEALING_CANCELLED
        if is_cancelled
        else (
            f"Storage lost this page's text {MOST_LOSSES + 1} times. "
            "The operator should look at the store; then retry the job."
        )
    )
    failed = sorted(row.number for row in session.rows(_WRITE_OFF, detail=detail, **turn, **chosen))
    model, options = job.page_model, job.page_options
    if job.stage == "assemble":
        model, options = session.row(_FIRST_READER, **chosen) or (model, options)
    reader = {"model": model, "options": Jsonb(options)}
    reopened = session.rows(_READ_AGAIN, **turn, **reader, **chosen)
    stage = "recognise" if reopened else job.stage
    session.rows(
        f"""UPDATE jobs SET stage = :stage, lease_expires_at = NULL, page_model = :model,
                page_options = :options, pages_pending = pages_pending + :count,
                pages_in_revision = pages_in_revision + :count, {RECOUNT}
            WHERE id = :id""",
        id=job.id,
        stage=stage,
        count=len(reopened),
        **reader,
    )
    record_page_events(session, job.id, failed, "page.failed", StorageFailed.code)
    record_page_events(session, job.id, sorted(r.number for r in reopened), "page.pending", "lost")
    announce_pages(session, model, len(reopened))
    session.announce(JobChanged(job.public_id, is_final=False))
    if stage == "assemble":
        session.announce(Ticket(stage_queue(stage)))
