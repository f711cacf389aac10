"""Deleting a job: hide it, drop its pages, remove its objects, and only then drop its row.

The row in stage `purge` is the reminder that objects remain, so any step may be repeated.
"""

from pagemill_core.broker.messages import JobChanged
from pagemill_core.ledger.jobs.job_reads import VISIBLE, no_such_job
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.object_keys import job_folder

# An unfinished job is cancelled on the way, which stops its workers. It sends no webhook.
CONDEMN = """UPDATE jobs SET stage = 'purge', stage_due_at = now(), fence = fence + 1,
    status = CASE WHEN finished_at IS NULL THEN 'cancelled' ELSE status END,
    finished_at = coalesce(finished_at, now()), lease_expires_at = NULL, expires_at = NULL,
    idempotency_key = NULL"""


def condemn_job(database: Database, job_row: int) -> None:
    with database.session() as session:
        row = session.row(f"{CONDEMN} WHERE id = :id AND {VISIBLE} RETURNING public_id", id=job_row)
        if row is None:
            raise no_such_job()
        session.announce(JobChanged(row.public_id, is_final=True))


def condemn_expired_jobs(database: Database) -> None:
    database.rows(
        f"""{CONDEMN} WHERE id IN (
                SELECT id FROM jobs WHERE expires_at < now()
                LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED)"""
    )


def purge_job(database: Database, storage: Storage, job_row: int, job_id: str) -> None:
    """For a condemned job only."""
    # In order, so that two purges of one job queue up rather than deadlock.
    database.rows(
        """DELETE FROM pages WHERE job_id = :job AND number IN (
               SELECT number FROM pages WHERE job_id = :job ORDER BY number FOR UPDATE)""",
        job=job_row,
    )
    database.rows("DELETE FROM webhooks WHERE job_id = :job", job=job_row)
    storage.delete_folder(job_folder(job_id))
    database.rows("DELETE FROM jobs WHERE id = :job AND stage = 'purge'", job=job_row)
