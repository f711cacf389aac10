"""What a user does to a batch. A batch is locked before its jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pagemill_core.broker.messages import BATCH_QUEUE, JobChanged, Ticket
from pagemill_core.errors import InvalidState, PagemillError, Unavailable
from pagemill_core.ledger.batches.batch_reads import no_such_batch, read_batch
from pagemill_core.ledger.jobs.deletion import MARK_DELETED
from pagemill_core.ledger.jobs.job_controls import CANCEL_JOBS, JobSpec, find_replayed
from pagemill_core.ledger.jobs.job_moves import move_job
from pagemill_core.ledger.jobs.retries import Retry
from pagemill_core.ledger.jobs.withdrawals import withdraw
from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.ledger.webhooks.outbox import enqueue_webhook
from pagemill_core.logs import audit
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.resources import JobStatus

_CREATE = """-- Records a batch, unless its key is in use.
    INSERT INTO batches (public_id, tenant_id, model, options, priority, use_cache, page_selection,
        password, reference, metadata, webhook_url, output, idempotency_key, request_digest,
        trace_parent, page_model, page_options, prefix, listing_cursor, fields_schema,
        extraction_model)
    VALUES (:public_id, :tenant_id, :model, :options, :priority, :use_cache, :page_selection,
        :password, :reference, :metadata, :webhook_url, :output, :idempotency_key, :request_digest,
        :trace_parent, :model, :options, :prefix, :at, :fields_schema, :extraction_model)
    ON CONFLICT (tenant_id, idempotency_key) DO NOTHING RETURNING id"""

_ADD_INPUTS = """-- Makes inputs wait for their jobs, and counts them.
    WITH added AS (
        INSERT INTO batch_inputs (batch_id, name, source_url)
        SELECT :batch, * FROM unnest(CAST(:names AS text[]), CAST(:urls AS bytea[]))
    )
    UPDATE batches SET inputs_total = inputs_total + :count,
                       inputs_waiting = inputs_waiting + :count
    WHERE id = :batch"""

_END = """-- Gives a batch its final status. One that was healed keeps its expiry.
    UPDATE batches SET status = :status, fence = fence + 1, due_at = NULL,
        finished_at = now(), error_code = :code, error_detail = :detail, expires_at =
            coalesce(expires_at, expiry(tenant_id, :retention_days))
    WHERE id = :id AND finished_at IS NULL RETURNING *"""

_RETRY = """-- Begins the batch's next revision.
    UPDATE batches SET status = 'queued', revision = revision + 1, fence = fence + 1,
        due_at = now(), retry_cursor = 0, finished_at = NULL, expires_at = NULL,
        error_code = NULL, error_detail = NULL, page_model = :model,
        page_options = :options, password = coalesce(:password, password),
        extraction_model = coalesce(:extraction_model, extraction_model),
        setback = NULL, listing_failures = 0
    WHERE id = :id"""


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    sealed_url: bytes = field(repr=False)


def create_batch(
    database: Database, spec: JobSpec, *, prefix: str | None, inputs: Sequence[Input]
) -> str:
    """Returns the batch's id, which is an earlier batch's if this request replays that one."""
    with database.transaction() as session:
        created = session.row(_CREATE, prefix=prefix, at="" if prefix else None, **spec.values())
        if created:
            add_inputs(session, created.id, inputs)
            session.announce(Ticket(BATCH_QUEUE))
    if batch_id := spec.public_id if created else find_replayed(database, spec):
        return batch_id
    raise Unavailable("The batch could not be recorded. Submit it again.")


def add_inputs(session: Session, batch_row: int, inputs: Sequence[Input]) -> None:
    names, urls = [entry.name for entry in inputs], [entry.sealed_url for entry in inputs]
    session.rows(_ADD_INPUTS, batch=batch_row, names=names, urls=urls, count=len(inputs))


def end_batch(
    session: Session,
    batch_row: int,
    status: JobStatus,
    *,
    retention_days: float,
    error: PagemillError | None = None,
) -> None:
    """For a locked, unfinished batch. Jobs that are still at work are cancelled.

    But not those that are only being read again or healed: `withdraw_jobs` follows the commit.
    """
    why = {"code": error and error.code, "detail": error and error.sentence}
    row = session.one(_END, id=batch_row, status=status, retention_days=retention_days, **why)
    # Locked first, so that a job which changes meanwhile is judged as it then is.
    cancelled = session.rows(
        """SELECT id FROM jobs WHERE batch_id = :id AND finished_at IS NULL
             AND NOT is_withdrawable(jobs) FOR NO KEY UPDATE""",
        id=batch_row,
    )
    move_job(session, CANCEL_JOBS, ids=[job.id for job in cancelled], retention_days=retention_days)
    session.announce(JobChanged(row.public_id, is_final=True))
    if row.webhook_url:
        enqueue_webhook(session, "batch", row, read_batch(session, batch_row))


def withdraw_jobs(database: Database, batch_row: int) -> None:
    """Outside any transaction, because a page must be locked before its job."""
    for job in database.rows(
        """SELECT id FROM jobs
           WHERE batch_id = :id AND finished_at IS NULL AND is_withdrawable(jobs)""",
        id=batch_row,
    ):
        withdraw(database, job.id)


def cancel_batch(database: Database, batch_row: int, *, retention_days: float) -> None:
    with database.transaction() as session:
        batch = _lock(session, batch_row)
        if batch.finished_at is None:
            end_batch(session, batch_row, "cancelled", retention_days=retention_days)
        elif batch.status != "cancelled":
            raise InvalidState(f"The batch has already ended as {batch.status}.")
    withdraw_jobs(database, batch_row)


def retry_batch(database: Database, batch_row: int, retry: Retry) -> None:
    """A coordinator then retries the jobs that did not succeed, and admits what is left."""
    with database.transaction() as session:
        batch = _lock(session, batch_row)
        if batch.finished_at is None:
            raise InvalidState(
                "The batch is still at work. Wait for it to end, or cancel it first."
            )
        if batch.status == "succeeded":
            raise InvalidState("Every job of the batch succeeded; nothing is left to retry.")
        session.rows(
            _RETRY,
            id=batch_row,
            model=retry.model,
            options=retry.options,
            password=retry.password,
            extraction_model=retry.extraction_model,
        )
        session.announce(Ticket(BATCH_QUEUE))


def delete_batch(database: Database, batch_row: int) -> None:
    """It and its jobs vanish at once. Coordinators purge the jobs, and then drop the batch."""
    with database.transaction() as session:
        _lock(session, batch_row)
        _mark_deleted(session, batch_row)


def delete_expired_batches(database: Database) -> None:
    with database.transaction() as session:
        if expired := session.row(
            "SELECT id FROM batches WHERE expires_at < now() LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED"
        ):
            batch_id = _mark_deleted(session, expired.id)
            audit(action="delete", by="retention", batch=batch_id)


def _mark_deleted(session: Session, batch_row: int) -> str:
    batch = session.one(
        """UPDATE batches SET is_deleted = true, fence = fence + 1, due_at = now(),
                              expires_at = NULL, idempotency_key = NULL
           WHERE id = :id RETURNING public_id""",
        id=batch_row,
    )
    session.rows("DELETE FROM webhooks WHERE batch_id = :id", id=batch_row)
    session.rows(MARK_DELETED.where(jobs.c.batch_id == batch_row))
    session.announce(JobChanged(batch.public_id, is_final=True))
    return str(batch.public_id)


def _lock(session: Session, batch_row: int) -> Row:
    batch = session.row(
        "SELECT * FROM batches WHERE id = :id AND NOT is_deleted FOR NO KEY UPDATE", id=batch_row
    )
    if batch is None:
        raise no_such_batch()
    return batch
