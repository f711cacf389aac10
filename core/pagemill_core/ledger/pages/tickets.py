"""The tickets that keep workers claiming pages."""

from pagemill_core.broker.messages import TopUp, page_queue
from pagemill_core.postgres.database import Database, Session

_LEVELS = """-- For each model, the lesser of its claimable pages and twice its live slots.
    SELECT model, (
        SELECT count(*) FROM (
            SELECT FROM pages
            WHERE model = fleet.model AND status = 'pending' AND retry_at IS NULL AND number > 0
              AND NOT is_native
            ORDER BY tenant_id, priority, job_id, number LIMIT 2 * fleet.slots
        ) AS claimable) AS level
    FROM (SELECT model, sum(slots) AS slots FROM workers
          WHERE is_live(last_seen_at) AND state = 'ready' GROUP BY model) AS fleet"""


def announce_pages(session: Session, model: str, count: int) -> None:
    """New pages are claimable. Each claim publishes a successor, so a few tickets suffice."""
    if count:
        session.announce(TopUp(page_queue(model), min(count, 16)))


def top_up_page_queues(database: Database) -> None:
    with database.session() as session:
        for model, level in session.rows(_LEVELS):
            if level:
                session.announce(TopUp(page_queue(model), level))
