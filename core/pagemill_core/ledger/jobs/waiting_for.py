"""Why a job or a batch is not going on: the columns that tell, and the reasons given to users."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from pagemill_core.ledger.schema.fleet import deployment, servers, workers
from pagemill_core.postgres.database import Database, Row
from pagemill_core.resources import Reason
from pagemill_core.storage.file_types import PDF, has_page_images

# Longer than one more try takes to fail, so that the reason does not flicker.
_SHOWN_SECONDS = 30

NO_FALLBACK_WORKER = "no_fallback_worker"
_FAULTS = {"fails": "keeps failing", "invents": "invents text", "crawls": "is far too slow"}


def record_setback(database: Database, job_row: int, reason: Reason, *, delay: float = 0) -> None:
    """The job shows it as `waiting_for` until it goes on. `delay` is the time to its next try."""
    database.rows(
        """UPDATE jobs SET setback = jsonb_build_object(
               'stage', stage, 'code', CAST(:code AS text), 'detail', CAST(:detail AS text),
               'until', now() + make_interval(secs => :seconds))
           WHERE id = :id AND finished_at IS NULL""",
        id=job_row,
        seconds=float(delay + _SHOWN_SECONDS),
        **reason.model_dump(),
    )


def readiness(work: sa.Table, model: sa.ColumnElement[str]) -> list[sa.Label[Any]]:
    """For `jobs` or `batches`. The functions below take a row that has these columns."""
    now = sa.func.now()
    is_ready = sa.select(sa.func.bool_or(workers.c.state == "ready")).where(
        workers.c.model == model,
        work.c.finished_at.is_(None),
        workers.c.state != "draining",
        sa.func.is_live(workers.c.last_seen_at),
    )
    fault = sa.select(sa.func.min(servers.c.fault)).where(
        servers.c.model == model,
        work.c.finished_at.is_(None),
        servers.c.quarantined_at.is_not(None),
        sa.func.is_live(servers.c.last_seen_at),
    )
    is_swept = deployment.c.swept_at > now - timedelta(seconds=10)
    standing = deployment.c.bucket_standing
    is_shut = sa.or_(standing == "copy", standing == "promoted", deployment.c.disk_full_until > now)
    return [
        model.label("awaited_model"),
        is_ready.label("is_ready"),
        fault.label("server_fault"),
        sa.select(is_swept).label("has_coordinator"),
        sa.select(is_shut).label("is_storage_shut"),
    ]


def job_waiting_for(row: Row) -> Reason | None:
    if shut := storage_shut(row):
        return shut
    setback = Reason.model_validate(row.setback) if row.is_set_back else None
    if row.stage == "extract":
        return (None if row.lease_expires_at else no_worker(row)) or no_coordinator(row) or setback
    may_need_no_model = row.stage == "split" and not has_page_images(row.media_type or PDF)
    if row.stage == "assemble" or may_need_no_model or not row.needs_model:
        return no_coordinator(row) or setback
    if row.stage == "recognise":
        if setback and setback.code == NO_FALLBACK_WORKER:
            return setback
        # Workers come first here; but only a coordinator frees stuck pages, and ends the job.
        return no_worker(row) or no_coordinator(row) or setback
    return no_coordinator(row) or setback or no_worker(row)


def storage_shut(row: Row) -> Reason | None:
    if row.finished_at or not row.is_storage_shut:
        return None
    return Reason(
        code="storage_unavailable",
        detail="Storage takes nothing: its disk is full, or the bucket is another database's. "
        "The operator should run `pagemill doctor`.",
    )


def no_coordinator(row: Row) -> Reason | None:
    if row.finished_at or row.has_coordinator:
        return None
    return Reason(code="no_coordinator", detail="No coordinator is running.")


def no_worker(row: Row) -> Reason | None:
    if row.finished_at or row.is_ready:
        return None
    if row.is_ready is None:
        if row.pages_running and not row.pages_pending:
            return None
        return Reason(code="no_worker", detail=f"No worker serves the model {row.awaited_model}.")
    if row.server_fault:
        return Reason(
            code="quarantined",
            detail=f"The model server for {row.awaited_model} is quarantined, because it "
            f"{_FAULTS.get(row.server_fault, 'is unwell')}. Pages go on once it reads a test page "
            "rightly. The operator should run `pagemill doctor`.",
        )
    return Reason(
        code="worker_not_ready",
        detail=f"The workers for {row.awaited_model} are waiting for the model to load, "
        "or for their model server or storage to come back.",
    )
