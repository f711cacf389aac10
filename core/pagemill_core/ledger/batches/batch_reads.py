"""Reading batches. Their counts are sums over their jobs, so no transition has to keep them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from pagemill_core.errors import NotFound
from pagemill_core.ledger.jobs.job_reads import (
    STAFFING,
    error_of,
    no_coordinator,
    no_worker,
    storage_shut,
)
from pagemill_core.ledger.listings import newest_first
from pagemill_core.ledger.tenants.tallies import JOBS_OF_BATCH
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.resources import (
    PRIORITIES,
    Batch,
    JobCounts,
    JobStatus,
    PageCounts,
    Reason,
    Usage,
)

_JOB_COUNTS = ", ".join(
    f"coalesce(sum(jobs) FILTER (WHERE status = '{status}'), 0)::bigint AS jobs_{status}"
    for status in get_args(JobStatus)
)
_SUMS = (*(f"pages_{name}" for name in PageCounts.model_fields), *Usage.model_fields, "jobs_left")
_BATCHES = f"""
    SELECT j.*, sums.*, {STAFFING} FROM batches j, LATERAL (
        SELECT coalesce(sum(jobs), 0)::bigint AS jobs_total, {_JOB_COUNTS},
               {", ".join(f"coalesce(sum({column}), 0)::float AS {column}" for column in _SUMS)}
        FROM ({JOBS_OF_BATCH}) AS of_batch
    ) AS sums WHERE NOT is_deleted"""


@dataclass(frozen=True, slots=True)
class StoredBatch:
    row: int
    batch: Batch
    options: dict[str, Any]

    @property
    def is_final(self) -> bool:
        return self.batch.finished_at is not None


def no_such_batch() -> NotFound:
    return NotFound("There is no such batch. It may have been deleted, or have expired.")


def read_batch(session: Session, batch_row: int) -> Batch:
    return _stored(session.one(f"{_BATCHES} AND id = :id", id=batch_row)).batch


def find_batch(database: Database, tenant_id: int, batch_id: str) -> StoredBatch:
    row = database.row(
        f"{_BATCHES} AND public_id = :id AND tenant_id = :tenant", id=batch_id, tenant=tenant_id
    )
    if row is None:
        raise no_such_batch()
    return _stored(row)


def list_batches(
    database: Database, tenant_id: int, *, status: str | None, before: int | None, limit: int
) -> list[StoredBatch]:
    columns = ["tenant_id", "status"] if status else ["tenant_id"]
    rows = database.rows(
        f"{_BATCHES} AND {newest_first(*columns)}",
        tenant_id=tenant_id,
        status=status,
        before=before,
        limit=limit,
    )
    return [_stored(row) for row in rows]


def list_skips(database: Database, batch_row: int, *, after: int, limit: int) -> Sequence[Row]:
    return database.rows(
        """SELECT id, name, code, detail FROM batch_skips WHERE batch_id = :batch AND id > :after
           ORDER BY id LIMIT :limit""",
        batch=batch_row,
        after=after,
        limit=limit,
    )


def _stored(row: Row) -> StoredBatch:
    def counts(kind: str, names: Any) -> dict[str, int]:
        return {name: getattr(row, f"{kind}_{name}") for name in names}

    batch = Batch(
        id=row.public_id,
        status=row.status,
        revision=row.revision,
        reference=row.reference,
        prefix=row.prefix,
        output=row.output,
        model=row.model,
        priority=PRIORITIES[row.priority],
        metadata=json.loads(row.metadata),
        error=error_of(row),
        waiting_for=storage_shut(row) or no_coordinator(row) or _setback(row) or no_worker(row),
        inputs=row.inputs_total if row.listing_cursor is None else None,
        skipped=row.inputs_skipped,
        progress=_progress(row),
        job_counts=JobCounts(**counts("jobs", JobCounts.model_fields)),
        page_counts=PageCounts(**counts("pages", PageCounts.model_fields)),
        usage=Usage.model_validate(row),
        created_at=row.created_at,
        finished_at=row.finished_at,
        expires_at=row.expires_at,
    )
    return StoredBatch(row.id, batch, row.options)


def _setback(row: Row) -> Reason | None:
    is_moving = row.pages_pending or row.pages_running
    return Reason(**row.setback) if row.setback and not (row.finished_at or is_moving) else None


def _progress(row: Row) -> float:
    if row.finished_at:
        return 1
    if row.listing_cursor is not None or not row.inputs_total:
        return 0
    return round(float(1 - (row.inputs_waiting + row.jobs_left) / row.inputs_total), 4)
