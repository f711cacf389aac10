"""Cancelling the pages of a cancelled job.

The job's row is committed first and alone: locking it and then its pages would deadlock with a
finish, which locks them the other way round. The pages follow in batches that anyone may repeat.
"""

from pagemill_core.broker.messages import JobChanged
from pagemill_core.ledger.pages.page_moves import move_pages
from pagemill_core.postgres.database import Database, Session

CANCELLED = {"code": "cancelled", "detail": "The new reading was cancelled."}

# The revision keeps a late batch away from pages that a retry has reopened since.
_CANCEL_PAGES = """-- Cancels some of a job's unread pages.
    SELECT public_id, stage FROM end_readings(ARRAY(
        SELECT pages FROM pages
        WHERE job_id = :job AND status IN ('pending', 'running') AND revision <= :revision
        ORDER BY number LIMIT 2000 FOR NO KEY UPDATE), 'cancelled', :code, :detail)"""


def cancel_some_pages(session: Session, job_row: int, revision: int) -> bool:
    return bool(move_pages(session, _CANCEL_PAGES, job=job_row, revision=revision, **CANCELLED))


def wind_down(database: Database, job_row: int, revision: int) -> bool:
    """False if a page slipped through; the job then keeps its stage, for a coordinator."""
    with database.session() as session:
        while cancel_some_pages(session, job_row, revision):
            pass
        if settled := session.row(
            """UPDATE jobs SET stage = NULL, lease_expires_at = NULL
               WHERE id = :job AND stage = 'wind_down' AND pages_pending + pages_running = 0
               RETURNING public_id""",
            job=job_row,
        ):
            session.announce(JobChanged(settled.public_id, is_final=True))
            return True
        unsettled = "SELECT 1 FROM jobs WHERE id = :job AND stage = 'wind_down'"
        return session.row(unsettled, job=job_row) is None
