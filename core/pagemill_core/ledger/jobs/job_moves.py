"""The bookkeeping that every change of a job's status shares: its event and its webhook."""

from typing import Any

from pagemill_core.broker.messages import JobChanged, Ticket, stage_queue
from pagemill_core.ledger.jobs.job_reads import VISIBLE, no_such_job, read_job
from pagemill_core.ledger.webhooks.outbox import enqueue_webhook
from pagemill_core.postgres.database import Row, Session

EXPIRY = "now() + nullif(CAST(:retention_days AS float), 0) * interval '1 day'"
# A batch's jobs last as long as the batch. A healed job keeps its expiry; a retry has cleared it.
BECOME_FINAL = f"""finished_at = now(), lease_expires_at = NULL, stage_failures = 0,
    expires_at = CASE WHEN batch_id IS NULL THEN coalesce(expires_at, {EXPIRY}) END"""
CANCEL = f"""status = 'cancelled', stage = 'wind_down', stage_due_at = now(), fence = fence + 1,
    result_key = NULL, {BECOME_FINAL}"""


def move_job(session: Session, *, change: str, guard: str, **values: Any) -> Row | None:
    """Sets a new status where `guard` holds, and returns one such job.

    Call it in a transaction if a job that it makes final may have a webhook.
    """
    rows = session.rows(
        f"""WITH moved AS (
                UPDATE jobs SET {change}, last_event = last_event + 1 WHERE {guard} RETURNING *
            ), recorded AS (
                INSERT INTO events (job_id, number, type, reason)
                SELECT id, last_event, 'job.' || status, error_code FROM moved
            )
            SELECT id, public_id, tenant_id, status, revision, stage, webhook_url, trace_parent,
                   finished_at IS NOT NULL AS is_final
            FROM moved""",
        **values,
    )
    for row in rows:
        session.announce(JobChanged(row.public_id, row.is_final))
        if row.stage not in (None, "recognise"):
            session.announce(Ticket(stage_queue(row.stage)))
        if row.is_final and row.webhook_url:
            enqueue_webhook(session, "job", row, read_job(session, row.id).job)
    return next(iter(rows), None)


def lock_job(session: Session, job_row: int) -> Row:
    job = session.row(
        f"SELECT * FROM jobs WHERE id = :id AND {VISIBLE} FOR NO KEY UPDATE", id=job_row
    )
    if job is None:
        raise no_such_job()
    return job
