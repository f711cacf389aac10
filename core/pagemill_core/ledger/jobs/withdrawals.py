"""Ending a retry or a healing early. The job is then assembled, and ends as what it holds."""

from datetime import timedelta

from pagemill_core.errors import ExtractionFailed, StorageFailed
from pagemill_core.ledger.jobs import extractions
from pagemill_core.ledger.jobs.healing import HEALING_CANCELLED
from pagemill_core.ledger.pages.page_moves import move_all_pages
from pagemill_core.ledger.pages.winding_down import CANCELLED
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Reason

# Ample for a fleet that scales from zero.
WAIT_FOR_WORKER = timedelta(hours=1)

_NOTE_UNSERVED = """-- Starts the clock of each healing whose model has no worker, and stops others.
    UPDATE jobs SET unserved_since = CASE WHEN unserved_since IS NULL THEN now() END
    WHERE id IN (
        SELECT id FROM jobs WHERE stage = 'recognise' AND healing_from IS NOT NULL
          AND (unserved_since IS NOT NULL)
              = EXISTS (SELECT FROM workers WHERE model = page_model AND is_live(last_seen_at))
        FOR NO KEY UPDATE SKIP LOCKED)"""

_FAIL_LOST = """-- Fails some of the pages that a healing has yet to read.
    SELECT public_id, stage FROM end_readings(ARRAY(
        SELECT pages FROM pages WHERE job_id = :job AND status IN ('pending', 'running') AND (
            SELECT healing_from IS NOT NULL AND finished_at IS NULL AND revision = :revision
            FROM jobs WHERE id = :job)
        ORDER BY number LIMIT 2000 FOR NO KEY UPDATE), 'failed', :code, :detail)"""

_PUT_BACK = """-- Gives some unread pages the reading that they had before a retry.
    SELECT public_id, stage FROM end_readings(ARRAY(
        SELECT pages FROM pages
        WHERE job_id = :job AND status IN ('pending', 'running') AND earlier IS NOT NULL
          AND (SELECT finished_at IS NULL AND revision > 1 FROM jobs WHERE id = :job)
        ORDER BY number LIMIT 2000 FOR NO KEY UPDATE), 'cancelled', :code, :detail)"""

_HOPELESS_EXTRACTIONS = """-- Those of healings that were cancelled, or have waited too long.
    SELECT id, extraction_model, is_healing_cancelled FROM jobs
    WHERE stage = 'extract' AND healing_from IS NOT NULL AND (is_healing_cancelled
        OR stage_due_at < now() - :wait AND (SELECT steady_since < now() - :wait FROM deployment)
        AND NOT EXISTS (SELECT FROM workers WHERE model = extraction_model
                          AND is_live(last_seen_at))
    ) LIMIT 100"""


def withdraw(database: Database, job_row: int) -> bool:
    """The first step of a cancel. True if it leaves nothing to cancel."""
    again = "SELECT 1 FROM jobs WHERE id = :id AND stage = 'extract' AND revision > 1"
    if database.row(again, id=job_row):
        return extractions.give_up(database, job_row, extractions.CANCELLED)
    return _cancel_healing(database, job_row) or _withdraw_retry(database, job_row)


def end_unserved_healings(database: Database) -> None:
    """For the sweeper. Time in which nobody swept does not count: the workers were away too."""
    database.rows(_NOTE_UNSERVED)
    for job in database.rows(
        """SELECT id, revision, page_model FROM jobs
           WHERE stage = 'recognise' AND healing_from IS NOT NULL AND unserved_since < now() - :wait
             AND (SELECT steady_since < now() - :wait FROM deployment) LIMIT 100""",
        wait=WAIT_FOR_WORKER,
    ):
        detail = (
            f"Storage lost this page, and no worker for {job.page_model} came to read it again. "
            "Retry the job, with another model if need be."
        )
        _fail_lost_pages(database, job.id, job.revision, detail)
        # Pages that another model read get a wait of their own.
        database.rows("UPDATE jobs SET unserved_since = NULL WHERE id = :id", id=job.id)
    for job in database.rows(_HOPELESS_EXTRACTIONS, wait=WAIT_FOR_WORKER):
        detail = f"Storage lost the fields, and no worker for {job.extraction_model} came. Retry."
        unserved = Reason(code=ExtractionFailed.code, detail=detail)
        why = extractions.CANCELLED if job.is_healing_cancelled else unserved
        extractions.give_up(database, job.id, why)


def _cancel_healing(database: Database, job_row: int) -> bool:
    """The mark comes first: an assembly may be about to find more losses."""
    job = database.row(
        """UPDATE jobs SET is_healing_cancelled = true
           WHERE id = :id AND healing_from IS NOT NULL AND finished_at IS NULL
           RETURNING revision""",
        id=job_row,
    )
    if job:
        _fail_lost_pages(database, job_row, job.revision, HEALING_CANCELLED)
    return job is not None


def _fail_lost_pages(database: Database, job_row: int, revision: int, detail: str) -> None:
    why = {"code": StorageFailed.code, "detail": detail}
    move_all_pages(database, _FAIL_LOST, job=job_row, revision=revision, **why)


def _withdraw_retry(database: Database, job_row: int) -> bool:
    """Pages that are being read again get their earlier reading back."""
    is_withdrawn = move_all_pages(database, _PUT_BACK, job=job_row, **CANCELLED)
    job = database.row("SELECT * FROM jobs WHERE id = :job AND revision > 1", job=job_row)
    if job is None or job.pages_pending or job.pages_running:
        return False
    return is_withdrawn or (job.stage == "assemble" and job.pages_succeeded == job.pages_total)
