"""Reading jobs. Whatever takes a public id also takes the tenant."""

import json
import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pagemill_core.errors import NotFound
from pagemill_core.export_names import export_names
from pagemill_core.ledger.fleet.forecast import Place
from pagemill_core.ledger.jobs.waiting_for import job_waiting_for, readiness
from pagemill_core.ledger.listings import newest_first
from pagemill_core.ledger.schema.batches import batches
from pagemill_core.ledger.schema.jobs import HAS_LARGE_SOURCE, IS_WARNED, jobs
from pagemill_core.ledger.schema.pages import pages
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.postgres.fixed_statements import as_text
from pagemill_core.resources import (
    PRIORITIES,
    Export,
    Extraction,
    Job,
    PageCounts,
    PageStatus,
    Reason,
    Usage,
)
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
_AWAITED_MODEL = sa.case(
    (jobs.c.stage == sa.literal_column("'extract'"), jobs.c.extraction_model),
    else_=jobs.c.page_model,
)
_JOBS = sa.select(
    *(column for column in jobs.c if column.name not in ("fields_schema", "methods")),
    *readiness(jobs, _AWAITED_MODEL),
    sa.select(batches.c.public_id).where(batches.c.id == jobs.c.batch_id).label("batch"),
    # As a number: psycopg reads an interval only in the default IntervalStyle.
    sa.extract("epoch", sa.func.now() - jobs.c.revision_started_at).label("seconds_running"),
    sa.literal_column(
        "setback->>'stage' = stage AND CAST(setback->>'until' AS timestamptz) > now()"
    ).label("is_set_back"),
    _KEPT.order_by(pages.c.number).limit(sa.literal_column("1")).label("kept"),
)
_BY_ROW = as_text(_JOBS.where(sa.literal_column("jobs.id = :id")))
_BY_PUBLIC_ID = as_text(
    _JOBS.where(sa.literal_column("jobs.public_id = :id AND jobs.tenant_id = :tenant"), IS_VISIBLE)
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
    fields_key: str | None
    place: Place | None
    """While it has pages to be read by a model."""
    sealed_password: bytes | None = field(repr=False)

    @property
    def is_final(self) -> bool:
        return self.job.is_final


def no_such_job() -> NotFound:
    return NotFound("There is no such job. It may have been deleted, or have expired.")


def read_job(session: Session, job_row: int) -> StoredJob:
    return _stored_job(session.row(_BY_ROW, id=job_row))


def find_job(database: Database, tenant_id: int, job_id: str) -> StoredJob:
    return _stored_job(database.row(_BY_PUBLIC_ID, id=job_id, tenant=tenant_id))


@dataclass(frozen=True, slots=True, kw_only=True)
class JobFilter:
    status: str | None = None
    reference: str | None = None
    batch: str | None = None
    warned: bool | None = None
    filename: str | None = None
    """Any part of it, in any case."""
    model: str | None = None
    since: datetime | None = None
    until: datetime | None = None


def list_jobs(
    database: Database, tenant_id: int, which: JobFilter, *, before: int | None, limit: int
) -> list[StoredJob]:
    """Each choice of the first four filters has its own statement, and its own index.

    The others pass over the jobs that those leave.
    """
    scope = {"tenant_id": tenant_id, "reference": which.reference}
    if which.batch:
        # A batch's jobs all have its tenant and its reference.
        batch_row = database.row(
            """SELECT id FROM batches WHERE public_id = :batch AND tenant_id = :tenant
                 AND reference IS NOT DISTINCT FROM coalesce(:reference, reference)""",
            batch=which.batch,
            tenant=tenant_id,
            reference=which.reference,
        )
        if batch_row is None:
            return []
        scope = {"batch_id": batch_row.id}
    query = newest_first(_JOBS.where(IS_VISIBLE), jobs, before, **scope, status=which.status)
    if which.warned is not None:
        query = query.where(IS_WARNED if which.warned else ~IS_WARNED)
    if which.filename:
        name = sa.func.normalize(jobs.c.filename)
        query = query.where(name.regexp_match(_in_any_case(which.filename)))
    if which.model:
        query = query.where(jobs.c.model == which.model)
    if which.since:
        query = query.where(jobs.c.created_at >= which.since)
    if which.until:
        query = query.where(jobs.c.created_at <= which.until)
    return [_stored_job(row) for row in database.rows(query.limit(limit))]


def _in_any_case(text: str) -> str:
    """A pattern. Postgres folds only ASCII in a database whose locale is C."""
    letters = unicodedata.normalize("NFC", text)
    cases = ({each, each.lower(), each.upper(), each.upper().lower()} for each in letters)
    return "".join(f"(?:{'|'.join(map(re.escape, sorted(forms)))})" for forms in cases)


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
        extraction=_extraction(row),
    )
    is_healing = bool(row.healing_from) and not job.is_final
    source = StoredSource.from_row(row) if row.source_key else None
    return StoredJob(
        *(row.id, job, row.options, StoredResult.from_row(row), is_healing, source),
        fields_key=row.fields_key,
        place=_place(row),
        sealed_password=row.password,
    )


def _place(row: Row) -> Place | None:
    if row.stage != "recognise" or not row.needs_model:
        return None
    left = row.pages_pending + row.pages_running
    return Place(row.page_model, row.tenant_id, row.priority, row.id, row.pages_in_revision, left)


def _extraction(row: Row) -> Extraction | None:
    if row.extraction_model is None:
        return None
    error = Reason.model_validate(row.extraction_error) if row.extraction_error else None
    status: PageStatus = "running" if row.stage == "extract" and row.lease_expires_at else "pending"
    if error:
        status = "cancelled" if error.code == "cancelled" else "failed"
    elif row.fields_made_from and row.stage != "recognise":
        status = "succeeded"
    elif row.finished_at:
        status = "cancelled"
    return Extraction(
        model=row.extraction_model,
        status=status,
        error=error,
        attempts=row.extraction_attempts,
        warned=row.fields_warned,
    )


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
    if row.status != "running" or done < 1 or row.stage == "extract":
        return None
    return math.ceil(float(left * row.seconds_running / done))
