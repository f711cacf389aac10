"""Reading jobs. Whatever takes a public id also takes the tenant."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from pagemill_core.errors import NotFound
from pagemill_core.export_names import export_names
from pagemill_core.ledger.jobs.waiting_for import job_waiting_for, readiness
from pagemill_core.ledger.listings import newest_first
from pagemill_core.ledger.schema.batches import batches
from pagemill_core.ledger.schema.jobs import HAS_LARGE_SOURCE, IS_WARNED, jobs
from pagemill_core.ledger.schema.pages import pages
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.resources import PRIORITIES, Export, Job, PageCounts, Reason, Usage
from pagemill_core.storage.checked_reads import Checksum
from pagemill_core.storage.sources import StoredSource

IS_VISIBLE = jobs.c.stage.is_distinct_from("purge")

_DIGEST = sa.func.unnest(sa.bindparam("digests", type_=sa.ARRAY(sa.Text))).column_valued("digest")
_DIGESTS_WITH_JOBS = sa.select(_DIGEST).where(
    sa.exists().where(jobs.c.source_digest == _DIGEST, HAS_LARGE_SOURCE, IS_VISIBLE)
)

# How many pages kept their earlier reading in this revision, and which is the first and why.
_KEPT = sa.select(
    sa.func.json_build_array(
        sa.func.count().over(), pages.c.number, pages.c.retry_error_code, pages.c.retry_error_detail
    )
).where(
    jobs.c.revision > 1,
    pages.c.job_id == jobs.c.id,
    pages.c.revision == jobs.c.revision,
    pages.c.retry_error_code.is_not(None),
)
_JOBS = sa.select(
    jobs,
    *readiness(jobs),
    sa.select(batches.c.public_id).where(batches.c.id == jobs.c.batch_id).label("batch"),
    # As a number: psycopg reads an interval only in the default IntervalStyle.
    sa.extract("epoch", sa.func.now() - jobs.c.revision_started_at).label("seconds_running"),
    sa.literal_column(
        "setback->>'stage' = stage AND CAST(setback->>'until' AS timestamptz) > now()"
    ).label("is_set_back"),
    _KEPT.order_by(pages.c.number).limit(sa.literal_column("1")).label("kept"),
)
_BY_ROW = _JOBS.where(jobs.c.id == sa.bindparam("id"))
_BY_PUBLIC_ID = _JOBS.where(
    jobs.c.public_id == sa.bindparam("id"), jobs.c.tenant_id == sa.bindparam("tenant"), IS_VISIBLE
)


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
    source: StoredSource | None

    @property
    def is_final(self) -> bool:
        return self.job.is_final


def no_such_job() -> NotFound:
    return NotFound("There is no such job. It may have been deleted, or have expired.")


def read_job(session: Session, job_row: int) -> StoredJob:
    return _stored_job(session.row(_BY_ROW, id=job_row))


def find_job(database: Database, tenant_id: int, job_id: str) -> StoredJob:
    return _stored_job(database.row(_BY_PUBLIC_ID, id=job_id, tenant=tenant_id))


def list_jobs(
    database: Database,
    tenant_id: int,
    *,
    status: str | None,
    reference: str | None,
    batch: str | None,
    before: int | None,
    limit: int,
    warned: bool | None = None,
) -> list[StoredJob]:
    """Each choice of filters has its own statement, and its own index."""
    scope = {"tenant_id": tenant_id, "reference": reference}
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
        scope = {"batch_id": batch_row.id}
    query = newest_first(_JOBS.where(IS_VISIBLE), jobs, before, **scope, status=status)
    if warned is not None:
        query = query.where(IS_WARNED if warned else ~IS_WARNED)
    return [_stored_job(row) for row in database.rows(query.limit(limit))]


def job_progress(database: Database, job_ids: Collection[str]) -> dict[str, Row]:
    """For all of a process's waiters at once, those on batches too. What is deleted is absent."""
    rows = database.rows(
        """SELECT public_id, last_event, finished_at IS NOT NULL AS is_final,
                  stage IS NULL AS is_settled
           FROM jobs WHERE public_id = ANY(:ids) AND stage IS DISTINCT FROM 'purge'
           UNION ALL
           SELECT public_id, 0, finished_at IS NOT NULL, false
           FROM batches WHERE public_id = ANY(:ids) AND NOT is_deleted""",
        ids=list(job_ids),
    )
    return {row.public_id: row for row in rows}


def large_sources_with_jobs(database: Database, digests: Collection[str]) -> set[str]:
    return {row.digest for row in database.rows(_DIGESTS_WITH_JOBS, digests=list(digests))}


def jobs_with_pages_left(database: Database, job_rows: Collection[int]) -> set[int]:
    rows = database.rows(
        """SELECT id FROM jobs
           WHERE id = ANY(CAST(:ids AS bigint[])) AND stage IN ('split', 'recognise')""",
        ids=list(job_rows),
    )
    return {row.id for row in rows}


def _stored_job(row: Row | None) -> StoredJob:
    if row is None:
        raise no_such_job()
    # Pages follow their job into `cancelled` a moment later; the counts need not wait for that.
    doomed = row.pages_pending + row.pages_running if row.status == "cancelled" else 0
    counts = PageCounts(
        total=row.pages_total,
        pending=0 if doomed else row.pages_pending,
        running=0 if doomed else row.pages_running,
        succeeded=row.pages_succeeded,
        failed=row.pages_failed,
        cancelled=row.pages_cancelled + doomed,
        warned=row.pages_warned,
    )
    waiting_for = job_waiting_for(row)
    job = Job(
        **shared_fields(row),
        retry_error=_retry_error(*row.kept) if row.kept else None,
        waiting_for=waiting_for,
        eta_seconds=None if waiting_for else _eta_seconds(row),
        page_counts=counts,
        exports=_exports(row),
    )
    is_healing = bool(row.healing_from) and not job.is_final
    source = StoredSource.from_row(row) if row.source_key else None
    return StoredJob(row.id, job, row.options, StoredResult.from_row(row), is_healing, source)


def _exports(row: Row) -> list[Export]:
    written = {"pdf": row.pdf_export}
    names = export_names(row.options.get("exports"))
    return [Export.model_validate(written.get(name) or {"format": name}) for name in names]


def _retry_error(pages: int, first: int, code: str, detail: str) -> Reason:
    if pages == 1:
        return Reason(code=code, detail=f"Page {first} keeps its earlier reading. {detail}")
    return Reason(
        code=code, detail=f"{pages:,} pages keep their earlier reading. Page {first}: {detail}"
    )


def shared_fields(row: Row) -> dict[str, Any]:
    """The columns of a job or a batch, as users see them. A resource ignores those it lacks."""
    return row._asdict() | {
        "id": row.public_id,
        "priority": PRIORITIES[row.priority],
        "metadata": json.loads(row.metadata),
        "error": error_of(row),
        "usage": Usage.model_validate(row),
    }


def error_of(row: Row) -> Reason | None:
    return Reason(code=row.error_code, detail=row.error_detail) if row.error_code else None


def _eta_seconds(row: Row) -> int | None:
    left = row.pages_pending + row.pages_running
    done = row.pages_in_revision - left
    if row.status != "running" or done < 1:
        return None
    return math.ceil(float(left * row.seconds_running / done))
