"""What follows every change of a job's status: its messages and its webhook."""

from typing import Any

from pagemill_core.broker.messages import JobChanged, Ticket, stage_queue
from pagemill_core.ledger.jobs.job_reads import no_such_job, read_job
from pagemill_core.ledger.webhooks.outbox import enqueue_webhook
from pagemill_core.postgres.database import Row, Session


def move_job(session: Session, statement: str, /, **values: Any) -> Row | None:
    """Returns one of the jobs. The statement returns each, and calls `record_job_move` on it.

    Call it in a transaction if a job that it makes final may have a webhook.
    """
    jobs = session.rows(statement, **values)
    for job in jobs:
        follow_job_move(session, job)
    return next(iter(jobs), None)


def follow_job_move(session: Session, job: Row) -> None:
    session.announce(JobChanged(job.public_id, is_final=job.finished_at is not None))
    if job.stage not in (None, "recognise"):
        session.announce(Ticket(stage_queue(job.stage)))
    if job.finished_at and job.webhook_url:
        enqueue_webhook(session, "job", job, read_job(session, job.id).job)


def lock_job(session: Session, job_row: int) -> Row:
    lock = "SELECT * FROM jobs WHERE id = :id AND stage IS DISTINCT FROM 'purge' FOR NO KEY UPDATE"
    job = session.row(lock, id=job_row)
    if job is None:
        raise no_such_job()
    return job
