"""Reading jobs, pages and events. Whatever takes a public id also takes the tenant."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pagemill_core.errors import NotFound, SourceLost, StorageFailed
from pagemill_core.ledger.fleet.ownership import STORAGE_IS_SHUT
from pagemill_core.ledger.fleet.registry import IS_LIVE
from pagemill_core.ledger.jobs.setbacks import CURRENT_SETBACK
from pagemill_core.ledger.listings import newest_first
from pagemill_core.ledger.schema.jobs import LARGE_SOURCE
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.resources import PRIORITIES, Job, PageCounts, PageSummary, Reason, Usage
from pagemill_core.storage.checked_reads import Checksum

VISIBLE = "stage IS DISTINCT FROM 'purge'"
MOST_LOSSES = 3
"""So often is a page read again because its objects were lost."""

# Whether anybody can do the work of the job or batch `j`.
STAFFING = f"""
    (SELECT bool_or(state = 'ready') FROM workers
     WHERE model = j.page_model AND j.finished_at IS NULL AND state <> 'draining' AND {IS_LIVE})
        AS is_ready,
    (SELECT coalesce(swept_at > now() - interval '10 s', false) FROM deployment) AS has_coordinator,
    {STORAGE_IS_SHUT} AS is_storage_shut
"""
_JOBS = f"""
    SELECT j.*, (SELECT public_id FROM batches WHERE id = j.batch_id) AS batch, {STAFFING},
           extract(epoch FROM now() - j.revision_started_at)::float AS seconds_running,
           {CURRENT_SETBACK} AS current_setback,
           (SELECT json_build_array(count(*) OVER (), number, retry_error_code, retry_error_detail)
            FROM pages WHERE j.revision > 1 AND job_id = j.id AND revision = j.revision
              AND retry_error_code IS NOT NULL ORDER BY number LIMIT 1) AS kept
    FROM jobs j"""


@dataclass(frozen=True, slots=True)
class StoredResult:
    key: str
    """Of the markdown. The JSON lies beside it."""
    checksums: Mapping[str, Checksum] = field(compare=False)
    """By key. The first release recorded none."""

    @classmethod
    def from_row(cls, job: Row) -> "StoredResult | None":
        checksums = {key: Checksum(*sums) for key, sums in (job.result_checksums or {}).items()}
        return cls(job.result_key, checksums) if job.result_key else None


@dataclass(frozen=True, slots=True)
class StoredJob:
    row: int
    job: Job
    options: dict[str, Any]
    result: StoredResult | None
    is_healing: bool
    """It was final, until a lost object reopened it."""

    @property
    def is_final(self) -> bool:
        return self.job.is_final


@dataclass(frozen=True, slots=True)
class StoredPage:
    summary: PageSummary
    result_key: str | None
    figures: list[str]
    revision: int
    is_lost: bool
    """The object at `result_key` is known to be."""
    may_heal_extras: bool
    """Whether it is read again for lost lines or figures."""


class Ending(NamedTuple):
    status: str
    error_code: str | None


def no_such_job() -> NotFound:
    return NotFound("There is no such job. It may have been deleted, or have expired.")


def read_job(session: Session, job_row: int) -> StoredJob:
    row = session.row(f"{_JOBS} WHERE j.id = :id", id=job_row)
    if row is None:
        raise no_such_job()
    return _stored_job(row)


def find_job(database: Database, tenant_id: int, job_id: str) -> StoredJob:
    row = database.row(
        f"{_JOBS} WHERE public_id = :id AND tenant_id = :tenant AND {VISIBLE}",
        id=job_id,
        tenant=tenant_id,
    )
    if row is None:
        raise no_such_job()
    return _stored_job(row)


def list_jobs(
    database: Database,
    tenant_id: int,
    *,
    status: str | None,
    reference: str | None,
    batch: str | None,
    before: int | None,
    limit: int,
) -> list[StoredJob]:
    """Each choice of filters has its own statement, and its own index."""
    columns = ["tenant_id", "reference"] if reference else ["tenant_id"]
    batch_row = None
    if batch:
        # A batch's jobs all have its tenant and its reference.
        batch_row = database.row(
            """SELECT id FROM batches WHERE public_id = :batch AND tenant_id = :tenant
                 AND reference IS NOT DISTINCT FROM coalesce(:reference, reference)""",
            batch=batch,
            tenant=tenant_id,
            reference=reference,
        )
        if batch_row is None:
            return []
        columns = ["batch_id"]
    if status:
        columns.append("status")
    rows = database.rows(
        f"{_JOBS} WHERE {VISIBLE} AND {newest_first(*columns)}",
        tenant_id=tenant_id,
        status=status,
        reference=reference,
        batch_id=batch_row and batch_row.id,
        before=before,
        limit=limit,
    )
    return [_stored_job(row) for row in rows]


def list_pages(
    database: Database, job_row: int, *, after: int, limit: int, status: str | None = None
) -> list[StoredPage]:
    rows = database.rows(
        """SELECT * FROM pages WHERE job_id = :job AND number > :after
             AND (CAST(:status AS text) IS NULL OR status = :status)
           ORDER BY number LIMIT :limit""",
        job=job_row,
        after=after,
        status=status,
        limit=limit,
    )
    return [_stored_page(row) for row in rows]


def find_page(database: Database, job_row: int, number: int) -> StoredPage:
    row = database.row(
        "SELECT * FROM pages WHERE job_id = :job AND number = :number", job=job_row, number=number
    )
    if row is None:
        raise NotFound(f"This job has no page {number}, or is not yet split into pages.")
    return _stored_page(row)


def had_pages_before_retry(database: Database, job_row: int) -> bool:
    row = database.row(
        """SELECT 1 FROM events WHERE job_id = :job AND page IS NOT NULL AND number < (
               SELECT max(number) FROM events WHERE job_id = :job AND type = 'job.queued')
           LIMIT 1""",
        job=job_row,
    )
    return row is not None


def last_endings(database: Database, job_row: int) -> dict[int, Ending]:
    rows = database.rows(
        """SELECT DISTINCT ON (page) page, type, reason FROM events
           WHERE job_id = :job AND type IN ('page.succeeded', 'page.failed', 'page.cancelled')
           ORDER BY page, number DESC""",
        job=job_row,
    )
    return {row.page: Ending(row.type.removeprefix("page."), row.reason) for row in rows}


def job_progress(database: Database, job_ids: Collection[str]) -> dict[str, Row]:
    """For all of a process's waiters at once, those on batches too. What is deleted is absent."""
    rows = database.rows(
        f"""SELECT public_id, last_event, finished_at IS NOT NULL AS is_final,
                   stage IS NULL AS is_settled
            FROM jobs WHERE public_id = ANY(:ids) AND {VISIBLE}
            UNION ALL
            SELECT public_id, 0, finished_at IS NOT NULL, false
            FROM batches WHERE public_id = ANY(:ids) AND NOT is_deleted""",
        ids=list(job_ids),
    )
    return {row.public_id: row for row in rows}


def large_sources_with_jobs(database: Database, digests: Collection[str]) -> set[str]:
    rows = database.rows(
        f"""SELECT digest FROM unnest(CAST(:digests AS text[])) AS digest WHERE EXISTS (
                SELECT FROM jobs WHERE source_digest = digest AND {LARGE_SOURCE} AND {VISIBLE})""",
        digests=list(digests),
    )
    return {row.digest for row in rows}


def _stored_job(row: Row) -> StoredJob:
    # Pages follow their job into `cancelled` a moment later; the counts need not wait for that.
    doomed = row.pages_pending + row.pages_running if row.status == "cancelled" else 0
    job = Job(
        id=row.public_id,
        status=row.status,
        revision=row.revision,
        reference=row.reference,
        batch=row.batch,
        filename=row.filename,
        page_selection=row.page_selection,
        model=row.model,
        priority=PRIORITIES[row.priority],
        metadata=json.loads(row.metadata),
        error=error_of(row),
        retry_error=_retry_error(*row.kept) if row.kept else None,
        waiting_for=_waiting_for(row),
        eta_seconds=_eta_seconds(row),
        page_counts=PageCounts(
            total=row.pages_total,
            pending=0 if doomed else row.pages_pending,
            running=0 if doomed else row.pages_running,
            succeeded=row.pages_succeeded,
            failed=row.pages_failed,
            cancelled=row.pages_cancelled + doomed,
            warned=row.pages_warned,
        ),
        usage=Usage.model_validate(row),
        created_at=row.created_at,
        started_at=row.started_at,
        finished_at=row.finished_at,
        expires_at=row.expires_at,
    )
    is_healing = bool(row.healing_from) and not job.is_final
    return StoredJob(row.id, job, row.options, StoredResult.from_row(row), is_healing)


def _retry_error(pages: int, first: int, code: str, detail: str) -> Reason:
    if pages == 1:
        return Reason(code=code, detail=f"Page {first} keeps its earlier reading. {detail}")
    return Reason(
        code=code, detail=f"{pages:,} pages keep their earlier reading. Page {first}: {detail}"
    )


def _stored_page(row: Row) -> StoredPage:
    code, detail = row.retry_error_code, row.retry_error_detail
    fields = row._asdict() | {
        "error": error_of(row),
        "retry_error": Reason(code=code, detail=detail) if code else None,
        "usage": Usage.model_validate(row),
    }
    is_lost = bool(row.lost_key) and row.lost_key == row.result_key
    return StoredPage(
        PageSummary.model_validate(fields),
        row.result_key,
        figures=[] if is_lost else row.figures,
        revision=row.revision,
        is_lost=is_lost,
        may_heal_extras=row.losses < MOST_LOSSES
        and code not in (SourceLost.code, StorageFailed.code),
    )


def error_of(row: Row) -> Reason | None:
    return Reason(code=row.error_code, detail=row.error_detail) if row.error_code else None


def _waiting_for(row: Row) -> Reason | None:
    if shut := storage_shut(row):
        return shut
    setback = Reason.model_validate(row.current_setback) if row.current_setback else None
    if row.stage == "assemble":
        return no_coordinator(row) or setback
    if row.stage == "recognise":
        # Workers come first here; but only a coordinator frees stuck pages, and ends the job.
        return no_worker(row) or no_coordinator(row) or setback
    return no_coordinator(row) or setback or no_worker(row)


def storage_shut(row: Row) -> Reason | None:
    """For a row with the columns of STAFFING, as are the next two."""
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
        return Reason(code="no_worker", detail=f"No worker serves the model {row.page_model}.")
    return Reason(
        code="worker_not_ready",
        detail=f"The workers for {row.page_model} are waiting for the model to load, "
        "or for their model server or storage to come back.",
    )


def _eta_seconds(row: Row) -> int | None:
    left = row.pages_pending + row.pages_running
    done = row.pages_in_revision - left
    if row.status != "running" or done < 1 or _waiting_for(row):
        return None
    return math.ceil(float(left * row.seconds_running / done))
