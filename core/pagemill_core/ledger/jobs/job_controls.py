"""Submitting and cancelling a job."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from psycopg.types.json import Jsonb

from pagemill_core.broker.messages import Ticket, stage_queue
from pagemill_core.errors import IdempotencyConflict, InvalidState, Unavailable
from pagemill_core.ledger.jobs.job_moves import CANCEL, lock_job, move_job
from pagemill_core.ledger.jobs.withdrawals import withdraw
from pagemill_core.ledger.pages.winding_down import wind_down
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

    def columns(self) -> dict[str, Any]:
        return self.values() | {"options": Jsonb(self.options)}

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


_COLUMNS = [column.name for column in fields(NewJob)]
_CREATE = f"""
    WITH created AS (
        INSERT INTO jobs ({", ".join(_COLUMNS)}, page_model, page_options, stage, last_event)
        SELECT {", ".join(f":{name}" for name in _COLUMNS)}, :model, :options, :stage, 1
        WHERE coalesce(now() < :deadline, true)
        ON CONFLICT (tenant_id, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
        RETURNING id
    )
    INSERT INTO events (job_id, number, type) SELECT id, 1, 'job.queued' FROM created
    RETURNING job_id"""


def create_job(database: Database, new: NewJob, *, deadline: datetime | None = None) -> str:
    """Returns the job's id, which is an earlier job's if this request replays that one.

    Past `deadline` the sweep of orphans may have taken the upload, so it is not recorded.
    """
    stage = "split" if new.source_key else "fetch"
    with database.session() as session:
        if session.row(_CREATE, stage=stage, deadline=deadline, **new.columns()):
            session.announce(Ticket(stage_queue(stage)))
            return new.public_id
    if earlier := find_replayed(database, new):
        return earlier
    raise Unavailable("The job could not be recorded in time. Submit it again.")


def is_key_used(database: Database, tenant_id: int, idempotency_key: str | None) -> bool:
    return _holder_of(database, "jobs", tenant_id, idempotency_key) is not None


def find_replayed(database: Database, new: JobSpec) -> str | None:
    table = "jobs" if isinstance(new, NewJob) else "batches"
    row = _holder_of(database, table, new.tenant_id, new.idempotency_key)
    if row and row.request_digest != new.request_digest:
        raise IdempotencyConflict(
            f"This Idempotency-Key made {row.public_id}, from another document or other options. "
            "Use a new key for a new request."
        )
    return row.public_id if row else None


def _holder_of(
    database: Database, table: str, tenant_id: int, idempotency_key: str | None
) -> Row | None:
    if idempotency_key is None:
        return None
    return database.row(
        f"""SELECT public_id, request_digest FROM {table}
           WHERE tenant_id = :tenant AND idempotency_key = :key""",
        tenant=tenant_id,
        key=idempotency_key,
    )


def cancel_job(database: Database, job_row: int, *, retention_days: float) -> None:
    if withdraw(database, job_row):
        return
    with database.transaction() as session:
        job = move_job(
            session,
            change=CANCEL,
            guard="id = :id AND finished_at IS NULL",
            id=job_row,
            retention_days=retention_days,
        ) or lock_job(session, job_row)
    if job.status != "cancelled":
        raise InvalidState(f"The job has already ended as {job.status}; nothing is left to cancel.")
    if job.stage == "wind_down":
        wind_down(database, job_row, job.revision)
