"""Ending a retry or a healing early. The job is then assembled, and ends as what it holds."""

from datetime import timedelta

from pagemill_core.errors import StorageFailed
from pagemill_core.ledger.fleet.registry import IS_LIVE
from pagemill_core.ledger.jobs.healing import HEALING_CANCELLED
from pagemill_core.ledger.pages.page_moves import end_unread, move_pages, page_move
from pagemill_core.ledger.pages.winding_down import CANCELLED
from pagemill_core.postgres.database import Database
from pagemill_core.resources import PageStatus

# Ample for a fleet that scales from zero.
WAIT_FOR_WORKER = timedelta(hours=1)

_UNREAD = "status IN ('pending', 'running')"
IS_WITHDRAWABLE = f"""(healing_from IS NOT NULL OR revision > 1
    AND coalesce(pages_pending + pages_running > 0 OR pages_succeeded = pages_total, false)
    AND NOT EXISTS (SELECT FROM pages WHERE job_id = jobs.id AND {_UNREAD} AND earlier IS NULL))"""
"""SQL for whether `withdraw` would leave nothing to cancel of an unfinished row of `jobs`."""

_READ_BEFORE = """job_id = :job AND earlier IS NOT NULL
    AND (SELECT finished_at IS NULL AND revision > 1 FROM jobs WHERE id = :job)"""
_IS_HEALING = "healing_from IS NOT NULL AND finished_at IS NULL"
_LOST = f"""job_id = :job
    AND (SELECT {_IS_HEALING} AND revision = :revision FROM jobs WHERE id = :job)"""


def withdraw(database: Database, job_row: int) -> bool:
    """The first step of a cancel. True if it leaves nothing to cancel."""
    return _cancel_healing(database, job_row) or _withdraw_retry(database, job_row)


def end_unserved_healings(database: Database) -> None:
    """For the sweeper. Time in which nobody swept does not count: the workers were away too."""
    is_served = f"EXISTS (SELECT FROM workers WHERE model = page_model AND {IS_LIVE})"
    waiting = f"stage = 'recognise' AND {_IS_HEALING}"
    database.rows(
        f"""UPDATE jobs SET unserved_since = CASE WHEN unserved_since IS NULL THEN now() END
            WHERE id IN (SELECT id FROM jobs
                         WHERE {waiting} AND (unserved_since IS NOT NULL) = {is_served}
                         FOR NO KEY UPDATE SKIP LOCKED)"""
    )
    for job in database.rows(
        f"""SELECT id, revision, page_model FROM jobs
            WHERE {waiting} AND unserved_since < now() - :wait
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


def _cancel_healing(database: Database, job_row: int) -> bool:
    """The mark comes first: an assembly may be about to find more losses."""
    job = database.row(
        f"""UPDATE jobs SET is_healing_cancelled = true WHERE id = :id AND {_IS_HEALING}
            RETURNING revision""",
        id=job_row,
    )
    if job:
        _fail_lost_pages(database, job_row, job.revision, HEALING_CANCELLED)
    return job is not None


def _fail_lost_pages(database: Database, job_row: int, revision: int, detail: str) -> None:
    why = {"code": StorageFailed.code, "detail": detail}
    _end_readings(database, _LOST, "failed", job=job_row, revision=revision, **why)


def _withdraw_retry(database: Database, job_row: int) -> bool:
    """Pages that are being read again get their earlier reading back."""
    is_withdrawn = _end_readings(database, _READ_BEFORE, "cancelled", job=job_row, **CANCELLED)
    job = database.row("SELECT * FROM jobs WHERE id = :job AND revision > 1", job=job_row)
    if job is None or job.pages_pending or job.pages_running:
        return False
    return is_withdrawn or (job.stage == "assemble" and job.pages_succeeded == job.pages_total)


def _end_readings(database: Database, which: str, ending: PageStatus, **values: object) -> bool:
    """False if there were none."""
    moves = [
        page_move(
            was=status,
            chosen=f"""SELECT job_id, number FROM pages WHERE {which} AND status = '{status}'
                       ORDER BY number LIMIT 2000 FOR NO KEY UPDATE""",
            change=end_unread(ending),
        )
        for status in ("pending", "running")
    ]
    has_found = False
    with database.session() as session:
        while session.row(f"SELECT 1 FROM pages WHERE {which} AND {_UNREAD} LIMIT 1", **values):
            has_found = True
            for statement in moves:
                move_pages(session, statement, **values)
    return has_found
