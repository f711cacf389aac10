"""Reading batches. Their counts are sums over their jobs, so no transition has to keep them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import sqlalchemy as sa

from pagemill_core.errors import NotFound
from pagemill_core.ledger.jobs.job_reads import shared_fields
from pagemill_core.ledger.jobs.waiting_for import no_coordinator, no_worker, readiness, storage_shut
from pagemill_core.ledger.listings import Query, newest_first
from pagemill_core.ledger.schema.batches import batches
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.resources import Batch, JobCounts, JobStatus, PageCounts, Reason, Usage

_SUMMED = (*(f"pages_{name}" for name in PageCounts.model_fields), *Usage.model_fields, "jobs_left")
_JOBS_OF_BATCH = sa.text(
    """-- A row stands for `jobs` of the batch's jobs, and `jobs_left` is the work that they lack.
    SELECT status, jobs, pages_total, 0 AS pages_pending, 0 AS pages_running, pages_succeeded,
           pages_failed, pages_total - pages_succeeded - pages_failed AS pages_cancelled,
           pages_warned, prompt_tokens, completion_tokens, inference_seconds, 0 AS jobs_left
    FROM batch_tallies WHERE batch_id = batches.id
    UNION ALL
    SELECT status, 1, pages_total, pages_pending, pages_running, pages_succeeded, pages_failed,
           pages_cancelled, pages_warned, prompt_tokens, completion_tokens, inference_seconds,
           coalesce((pages_pending + pages_running)::float / pages_total, 1)
    FROM jobs WHERE tenant_id = batches.tenant_id AND batch_id = batches.id AND finished_at IS NULL
    """
)


def _select_batches() -> Query:
    counts = _JOBS_OF_BATCH.columns(*map(sa.column, ("status", "jobs", *_SUMMED))).subquery().c
    jobs = sa.func.sum(counts.jobs)
    totals = {
        "jobs_total": jobs,
        **{f"jobs_{s}": jobs.filter(counts.status == s) for s in get_args(JobStatus)},
        **{name: sa.func.sum(counts[name]) for name in _SUMMED},
    }
    sums = sa.select(
        *(sa.func.coalesce(total, 0).cast(sa.Double).label(name) for name, total in totals.items())
    ).lateral()
    query = sa.select(batches, sums, *readiness(batches, batches.c.page_model)).join_from(
        batches, sums, sa.true()
    )
    return query.where(~batches.c.is_deleted)


_BATCHES = _select_batches()


@dataclass(frozen=True, slots=True)
class StoredBatch:
    row: int
    batch: Batch
    options: dict[str, Any]
    has_schema: bool

    @property
    def is_final(self) -> bool:
        return self.batch.finished_at is not None


def no_such_batch() -> NotFound:
    return NotFound("There is no such batch. It may have been deleted, or have expired.")


def read_batch(session: Session, batch_row: int) -> Batch:
    return _stored(session.one(_BATCHES.where(batches.c.id == batch_row))).batch


def find_batch(database: Database, tenant_id: int, batch_id: str) -> StoredBatch:
    row = database.row(_BATCHES.filter_by(public_id=batch_id, tenant_id=tenant_id))
    if row is None:
        raise no_such_batch()
    return _stored(row)


def list_batches(
    database: Database, tenant_id: int, *, status: str | None, before: int | None, limit: int
) -> list[StoredBatch]:
    query = newest_first(_BATCHES, batches, before, tenant_id=tenant_id, status=status)
    return [_stored(row) for row in database.rows(query.limit(limit))]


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
        **shared_fields(row),
        waiting_for=storage_shut(row) or no_coordinator(row) or _setback(row) or no_worker(row),
        inputs=row.inputs_total if row.listing_cursor is None else None,
        skipped=row.inputs_skipped,
        progress=_progress(row),
        job_counts=JobCounts(**counts("jobs", JobCounts.model_fields)),
        page_counts=PageCounts(**counts("pages", PageCounts.model_fields)),
    )
    return StoredBatch(row.id, batch, row.options, row.fields_schema is not None)


def _setback(row: Row) -> Reason | None:
    is_moving = row.pages_pending or row.pages_running
    return Reason(**row.setback) if row.setback and not (row.finished_at or is_moving) else None


def _progress(row: Row) -> float:
    if row.finished_at:
        return 1
    if row.listing_cursor is not None or not row.inputs_total:
        return 0
    return round(float(1 - (row.inputs_waiting + row.jobs_left) / row.inputs_total), 4)
