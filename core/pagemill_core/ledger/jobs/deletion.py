"""Deleting a job: hide it, drop its pages, remove its objects, and only then drop its row.

The row in stage `purge` is the reminder that objects remain, so any step may be repeated.
"""

import sqlalchemy as sa

from pagemill_core.broker.messages import JobChanged
from pagemill_core.ledger.jobs.job_reads import IS_VISIBLE, no_such_job
from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.logs import audit
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.object_keys import job_folder

# An unfinished job is cancelled on the way, which stops its workers. It sends no webhook.
MARK_DELETED = (
    jobs.update()
    .where(IS_VISIBLE)
    .values(
        stage="purge",
        stage_due_at=sa.func.now(),
        fence=jobs.c.fence + 1,
        status=sa.case((jobs.c.finished_at.is_(None), "cancelled"), else_=jobs.c.status),
        finished_at=sa.func.coalesce(jobs.c.finished_at, sa.func.now()),
        lease_expires_at=None,
        expires_at=None,
        idempotency_key=None,
    )
)


def delete_job(database: Database, job_row: int) -> None:
    with database.session() as session:
        row = session.row(MARK_DELETED.where(jobs.c.id == job_row).returning(jobs.c.public_id))
        if row is None:
            raise no_such_job()
        session.announce(JobChanged(row.public_id, is_final=True))


def delete_expired_jobs(database: Database) -> None:
    expired = sa.select(jobs.c.id).where(jobs.c.expires_at < sa.func.now()).limit(1000)
    unlocked = expired.with_for_update(key_share=True, skip_locked=True)
    for job in database.rows(
        MARK_DELETED.where(jobs.c.id.in_(unlocked)).returning(jobs.c.public_id)
    ):
        audit(action="delete", by="retention", job=job.public_id)


def purge_job(database: Database, storage: Storage, job_row: int, job_id: str) -> None:
    """For a deleted job only."""
    # In order, so that two purges of one job queue up rather than deadlock.
    database.rows(
        """DELETE FROM pages WHERE job_id = :job AND number IN (
               SELECT number FROM pages WHERE job_id = :job ORDER BY number FOR UPDATE)""",
        job=job_row,
    )
    database.rows("DELETE FROM webhooks WHERE job_id = :job", job=job_row)
    storage.delete_folder(job_folder(job_id))
    database.rows("DELETE FROM jobs WHERE id = :job AND stage = 'purge'", job=job_row)
