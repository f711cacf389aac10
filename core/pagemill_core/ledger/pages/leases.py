"""What the clock does to pages: their leases are renewed or run out, and their back-offs end."""

from collections.abc import Collection

from pagemill_core.errors import Interrupted
from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.page_moves import move_pages
from pagemill_core.postgres.database import Database

# Far beyond what losing spot nodes does to one page: only a page that kills its node gets here.
INTERRUPTIONS_TO_FAIL = 25

_REQUEUE_EXPIRED = """-- Makes a job's pages whose leases have run out wait again; a row for each.
    WITH moved AS (
        UPDATE pages SET status = 'pending', lease_expires_at = NULL,
                         interruptions = interruptions + 1
        WHERE job_id = :job AND number = ANY(ARRAY(
            SELECT number FROM pages
            WHERE job_id = :job AND lease_expires_at < now() AND interruptions + 1 < :most
              AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
            FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING pages
    )
    SELECT public_id, stage
    FROM moved, record_page_moves(ARRAY(TABLE moved), 'running', 'lease_expired')"""

_FAIL_EXPIRED = """-- Fails those whose leases have run out too often; a row for each.
    WITH chosen AS (
        UPDATE pages SET interruptions = interruptions + 1
        WHERE job_id = :job AND number = ANY(ARRAY(
            SELECT number FROM pages
            WHERE job_id = :job AND lease_expires_at < now() AND interruptions + 1 >= :most
              AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
            FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING pages
    )
    SELECT public_id, stage
    FROM chosen, end_readings(ARRAY(TABLE chosen), 'failed', :code, :detail)"""

_RENEW = """-- Returns the claims that hold, and renews those past a tenth of their lease.
    WITH held AS MATERIALIZED (
        SELECT p.job_id, p.number, p.fence
        FROM unnest(CAST(:jobs AS bigint[]), CAST(:numbers AS int[]), CAST(:fences AS int[]))
             AS claim (job_id, number, fence)
        JOIN pages p USING (job_id, number, fence) JOIN jobs j ON j.id = p.job_id
        WHERE p.status = 'running' AND j.finished_at IS NULL
    ), ageing AS (
        SELECT p.job_id, p.number FROM pages p JOIN held USING (job_id, number, fence)
        WHERE p.lease_expires_at < now() + make_interval(secs => :lease * 0.9)
        FOR NO KEY UPDATE OF p SKIP LOCKED
    ), renewed AS (
        UPDATE pages p SET lease_expires_at = now() + make_interval(secs => :lease)
        FROM ageing a WHERE p.job_id = a.job_id AND p.number = a.number
    )
    SELECT * FROM held"""


def renew(
    database: Database, claims: Collection[PageClaim], lease_seconds: float
) -> list[PageClaim]:
    """Returns the claims that still hold, on uncancelled jobs."""
    # Most pages finish within a tenth of a lease, and so never cost a write here.
    rows = database.rows(
        _RENEW,
        jobs=[claim.job_row for claim in claims],
        numbers=[claim.number for claim in claims],
        fences=[claim.fence for claim in claims],
        lease=lease_seconds,
    )
    held = set(map(tuple, rows))
    return [claim for claim in claims if (claim.job_row, claim.number, claim.fence) in held]


def expire_leases(database: Database) -> int:
    detail = (
        f"The worker was lost {INTERRUPTIONS_TO_FAIL} times while it read this page. "
        "Retry the page; if that happens again, the operator should look at the node's logs."
    )
    values = {"most": INTERRUPTIONS_TO_FAIL, "code": Interrupted.code, "detail": detail}
    with database.session() as session:
        jobs = session.rows("SELECT DISTINCT job_id FROM pages WHERE lease_expires_at < now()")
        return sum(
            len(move_pages(session, statement, job=job.job_id, **values))
            for job in jobs
            for statement in (_REQUEUE_EXPIRED, _FAIL_EXPIRED)
        )


def release_backed_off(database: Database) -> None:
    database.rows(
        """UPDATE pages SET retry_at = NULL WHERE (job_id, number) IN (
               SELECT job_id, number FROM pages WHERE retry_at <= now()
               LIMIT 10000 FOR NO KEY UPDATE SKIP LOCKED)"""
    )
