"""Pages that need no model. A coordinator claims them, and they end as any other page does."""

from collections.abc import Collection

from pagemill_core.ledger.fleet.servers import Server
from pagemill_core.ledger.pages import transitions
from pagemill_core.ledger.pages.claims import CLAIMED, PageClaim, page_claim
from pagemill_core.ledger.pages.page_moves import move_pages
from pagemill_core.ledger.pages.winding_down import cancel_some_pages
from pagemill_core.postgres.database import Database

_CLAIM = (
    """-- Takes a page of the smallest job; of a tenant that is not busy, if there is one.
    WITH of_absent AS (
        SELECT job_id, number FROM pages
        WHERE is_native AND status = 'pending' AND retry_at IS NULL
          AND tenant_id <> ALL(CAST(:busy AS bigint[]))
        ORDER BY priority, job_size, job_id, number LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), of_any AS (
        SELECT job_id, number FROM pages WHERE is_native AND status = 'pending' AND retry_at IS NULL
        ORDER BY priority, job_size, job_id, number LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), moved AS (
        UPDATE pages p SET status = 'running', fence = fence + 1, worker = :worker, sidecar = NULL,
            lease_expires_at = now() + make_interval(secs => :lease)
        WHERE (job_id, number) = (TABLE of_absent UNION ALL TABLE of_any LIMIT 1)
        RETURNING p
    )"""
    + CLAIMED
)

_NEEDS_MODEL = """-- Makes a page that the claim still holds one for the model's workers.
    WITH changed AS (
        UPDATE pages SET is_native = false, interruptions = 0
        WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
        RETURNING job_id
    )
    UPDATE jobs SET needs_model = true WHERE id = (TABLE changed) AND NOT needs_model"""


def claim_native_page(
    database: Database, *, worker: str, lease_seconds: float, busy_tenants: Collection[int]
) -> PageClaim | None:
    values = {"worker": worker, "lease": lease_seconds, "busy": list(busy_tenants)}
    with database.session() as session:
        while moved := move_pages(session, _CLAIM, **values):
            if (row := moved[0]).status != "cancelled":
                return page_claim(row, Server(row.model, ""))
            cancel_some_pages(session, row.job_row, row.revision)
    return None


def leave_to_the_model(database: Database, claim: PageClaim) -> bool:
    database.rows(_NEEDS_MODEL, job=claim.job_row, number=claim.number, fence=claim.fence)
    return transitions.hand_back(database, claim)
