"""Submitting and cancelling a job."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pagemill_core.broker.messages import Ticket, TopUp, stage_queue
from pagemill_core.errors import IdempotencyConflict, InvalidState, Unavailable
from pagemill_core.ledger.jobs.job_moves import lock_job, move_job
from pagemill_core.ledger.jobs.withdrawals import withdraw
from pagemill_core.ledger.pages.winding_down import wind_down
from pagemill_core.ledger.schema.batches import batches
from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.postgres.database import Database, Row


@dataclass(frozen=True, slots=True, kw_only=True)
class JobSpec:
    """What was asked for, of a job or of a batch. Each field is the column of the same name."""

    public_id: str
    tenant_id: int
    model: str
    options: dict[str, Any] = field(default_factory=dict)
    priority: int = 1
    use_cache: bool = True
    page_selection: str | None = None
    password: bytes | None = None
    reference: str | None = None
    metadata: str = "{}"
    webhook_url: str | None = None
    """From `seal_url`."""
    output: str | None = None
    idempotency_key: str | None = None
    request_digest: bytes | None = None
    trace_parent: str | None = None
    fields_schema: str | None = None
    extraction_model: str | None = None

    def values(self) -> dict[str, Any]:
        return {column.name: getattr(self, column.name) for column in fields(self)}


@dataclass(frozen=True, slots=True, kw_only=True)
class NewJob(JobSpec):
    filename: str | None = None
    source_url: bytes | None = None
    source_key: str | None = None
    source_digest: str | None = None
    source_bytes: int | None = None
    media_type: str | None = None


_CREATE = """-- Records a job and its first event, unless its key is in use or its deadline is past.
    WITH created AS (
        INSERT INTO jobs (public_id, tenant_id, model, options, priority, use_cache, page_selection,
            password, reference, metadata, webhook_url, output, idempotency_key, request_digest,
            trace_parent, filename, source_url, source_key, source_digest, source_bytes, media_type,
            fields_schema, extraction_model, page_model, page_options, stage, last_event)
        SELECT :public_id, :tenant_id, :model, :options, :priority, :use_cache, :page_selection,
            :password, :reference, :metadata, :webhook_url, :output, :idempotency_key,
            :request_digest, :trace_parent, :filename, :source_url, :source_key, :source_digest,
            :source_bytes, :media_type, :fields_schema, :extraction_model, :model, :options,
            :stage, 1
        WHERE coalesce(now() < :deadline, true)
        ON CONFLICT (tenant_id, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
        RETURNING id
    )
    INSERT INTO events (job_id, number, type) SELECT id, 1, 'job.queued' FROM created
    RETURNING job_id"""

CANCEL_JOBS = """-- Ends those of the jobs that are unfinished. Their pages follow in `wind_down`.
    UPDATE jobs SET status = 'cancelled', stage = 'wind_down', stage_due_at = now(),
        fence = fence + 1, result_key = NULL, finished_at = now(), lease_expires_at = NULL,
        stage_failures = 0, last_event = last_event + 1, expires_at = CASE WHEN batch_id IS NULL
            THEN coalesce(expires_at, expiry(tenant_id, :retention_days)) END
    WHERE id = ANY(:ids) AND finished_at IS NULL RETURNING *, record_job_move(jobs)"""


def create_job(database: Database, new: NewJob, *, deadline: datetime | None = None) -> str:
    """Returns the job's id, which is an earlier job's if this request replays that one.

    Past `deadline` the sweep of orphans may have taken the upload, so it is not recorded.
    """
    stage = "split" if new.source_key else "fetch"
    with database.session() as session:
        if session.row(_CREATE, stage=stage, deadline=deadline, **new.values()):
            # Splits are short, so one ticket serves a burst of them. Each download needs a thread.
            queue = stage_queue(stage)
            session.announce(TopUp(queue, 1) if stage == "split" else Ticket(queue))
            return new.public_id
    if earlier := find_replayed(database, new):
        return earlier
    raise Unavailable("The job could not be recorded in time. Submit it again.")


def is_key_used(database: Database, tenant_id: int, idempotency_key: str | None) -> bool:
    return _holder_of(database, jobs, tenant_id, idempotency_key) is not None


def find_replayed(database: Database, new: JobSpec) -> str | None:
    table = jobs if isinstance(new, NewJob) else batches
    row = _holder_of(database, table, new.tenant_id, new.idempotency_key)
    if row and row.request_digest != new.request_digest:
        raise IdempotencyConflict(
            f"This Idempotency-Key made {row.public_id}, from another document or other options. "
            "Use a new key for a new request."
        )
    return row.public_id if row else None


def _holder_of(
    database: Database, table: sa.Table, tenant_id: int, idempotency_key: str | None
) -> Row | None:
    if idempotency_key is None:
        return None
    holders = sa.select(table.c.public_id, table.c.request_digest)
    return database.row(holders.filter_by(tenant_id=tenant_id, idempotency_key=idempotency_key))


def cancel_job(database: Database, job_row: int, *, retention_days: float) -> None:
    if withdraw(database, job_row):
        return
    with database.transaction() as session:
        job = move_job(session, CANCEL_JOBS, ids=[job_row], retention_days=retention_days)
        job = job or lock_job(session, job_row)
    if job.status != "cancelled":
        raise InvalidState(f"The job has already ended as {job.status}; nothing is left to cancel.")
    if job.stage == "wind_down":
        wind_down(database, job_row, job.revision)
