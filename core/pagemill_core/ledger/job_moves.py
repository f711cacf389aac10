"""The bookkeeping that every change of a job's status shares: its event and its webhook."""

from typing import Any

from pagemill_core.database import Row, Session
from pagemill_core.ledger.job_reads import VISIBLE, no_such_job, read_job
from pagemill_core.ledger.webhooks import enqueue_webhook
from pagemill_core.messages import JobChanged, Ticket, stage_queue

BECOME_FINAL = """finished_at = now(), lease_expires_at = NULL, stage_failures = 0,
    expires_at = now() + nullif(CAST(:retention_days AS float), 0) * interval '1 day'"""


def move_job(session: Session, *, change: str, guard: str, **values: Any) -> Row | None:
    """Sets a new status where `guard` holds. Call it in a transaction."""
    row = session.row(
        f"""WITH moved AS (
                UPDATE jobs SET {change}, last_event = last_event + 1 WHERE {guard} RETURNING *
            ), recorded AS (
                INSERT INTO events (job_id, number, type, reason)
                SELECT id, last_event, 'job.' || status, error_code FROM moved
            )
            SELECT * FROM moved""",
        **values,
    )
    if row is None:
        return None
    is_final = row.finished_at is not None
    session.announce(JobChanged(row.public_id, is_final))
    if row.stage not in (None, "recognise"):
        session.announce(Ticket(stage_queue(row.stage)))
    if is_final and row.webhook_url:
        enqueue_webhook(session, row, read_job(session, row.id).job)
    return row


def lock_job(session: Session, job_row: int) -> Row:
    job = session.row(
        f"SELECT * FROM jobs WHERE id = :id AND {VISIBLE} FOR NO KEY UPDATE", id=job_row
    )
    if job is None:
        raise no_such_job()
    return job
