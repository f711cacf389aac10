"""A coordinator's steps on a job. Each is leased and fenced, so it may safely run twice."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from typing import Any, Literal, Protocol, TypeVar

from pagemill_core.broker.messages import NATIVE_QUEUE, Ticket, TopUp, stage_queue
from pagemill_core.document.parts import Part
from pagemill_core.errors import PagemillError
from pagemill_core.ledger.jobs.job_moves import move_job
from pagemill_core.ledger.jobs.job_reads import StoredResult
from pagemill_core.ledger.pages.tickets import announce_pages
from pagemill_core.ledger.tenants.waiting_limit import share_of_batches
from pagemill_core.postgres.database import Database, as_record
from pagemill_core.resources import Export, JobStatus
from pagemill_core.storage.checked_reads import Checksum
from pagemill_core.storage.sources import StoredSource

Stage = Literal["fetch", "split", "assemble", "wind_down", "purge"]


class Lease(Protocol):
    """On a job's stage."""

    @property
    def job_row(self) -> int: ...

    @property
    def fence(self) -> int: ...


SomeLease = TypeVar("SomeLease", bound=Lease)


@dataclass(frozen=True, slots=True)
class StageClaim:
    job_row: int
    job_id: str
    fence: int
    tenant_id: int
    batch_row: int | None
    revision: int
    failures: int
    source: StoredSource | None
    sealed_url: bytes | None = field(repr=False)
    sealed_password: bytes | None = field(repr=False)
    filename: str | None
    exports: str | None
    page_selection: str | None
    pages_total: int
    """0 until the split."""
    pages_succeeded: int
    output: str | None
    has_webhook: bool
    trace_parent: str | None
    result: StoredResult | None
    """From an earlier revision."""
    healing_from: JobStatus | None
    """How the job had ended, if a lost object has reopened it."""
    schema: str | None = field(repr=False)
    max_waiting_pages: int | None
    """The tenant's own."""
    is_last: bool
    """No other job was due for this stage."""


_CLAIM = """-- Leases the first job that is due for a stage; of an absent tenant, if there is one.
    WITH of_absent AS (
        SELECT id FROM jobs
        WHERE stage = :stage AND stage_due_at <= now() AND lease_expires_at IS NULL
          AND tenant_id <> ALL(CAST(:present AS bigint[]))
        ORDER BY priority, stage_due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), of_any AS (
        SELECT id FROM jobs
        WHERE stage = :stage AND stage_due_at <= now() AND lease_expires_at IS NULL
          AND tenant_id <> ALL(CAST(:at_limit AS bigint[]))
        ORDER BY priority, stage_due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    )
    UPDATE jobs SET fence = fence + 1, lease_expires_at = now() + make_interval(secs => :lease)
    WHERE id = (TABLE of_absent UNION ALL TABLE of_any LIMIT 1)
    RETURNING id AS job_row, public_id AS job_id, fence, tenant_id, batch_id AS batch_row, revision,
        stage_failures AS failures, source_key, source_digest, source_bytes, media_type,
        source_url AS sealed_url, password AS sealed_password, page_selection, output,
        coalesce(pages_total, 0) AS pages_total, pages_succeeded, trace_parent, healing_from,
        webhook_url IS NOT NULL AS has_webhook, result_key, result_checksums, filename,
        options->>'exports' AS exports, fields_schema AS schema,
        (SELECT max_waiting_pages FROM tenants WHERE id = tenant_id),
        (SELECT id FROM jobs other
         WHERE stage = :stage AND stage_due_at <= now() AND lease_expires_at IS NULL
           AND other.id <> jobs.id ORDER BY priority, stage_due_at LIMIT 1) IS NULL AS is_last"""

_FETCHED = """-- Records the document of a job that the claim still holds.
    UPDATE jobs SET stage = 'split', stage_due_at = now(), stage_failures = 0,
        lease_expires_at = NULL, source_url = NULL, source_key = :key,
        source_digest = :digest, source_bytes = :size, media_type = :media_type
    WHERE id = :id AND fence = :fence AND lease_expires_at IS NOT NULL
      AND stage = 'fetch' RETURNING id"""

_SPLIT = """-- Creates the pages of a job that the claim still holds, from runs of their numbers.
    WITH room AS (
        -- Far from its tenant's limit, a split needs no reservation.
        UPDATE waiting_bounds b SET pages = pages + :total FROM (
            SELECT tenant_id, batch_id FROM jobs WHERE id = :id AND fence = :fence
            FOR NO KEY UPDATE) AS held
        WHERE b.tenant_id = held.tenant_id AND NOT :is_reserved
          AND pages + :total <= CASE WHEN batch_id IS NULL THEN :limit ELSE :share END
        RETURNING b.tenant_id
    ), job AS (
        UPDATE jobs SET stage = 'recognise', stage_due_at = now(), stage_failures = 0,
            lease_expires_at = NULL, pages_total = :total, pages_pending = :total,
            pages_in_revision = :total, needs_model = :needs_model
        WHERE id = :id AND fence = :fence AND lease_expires_at IS NOT NULL AND stage = 'split'
          AND (:is_reserved OR EXISTS (TABLE room))
        RETURNING *
    ), created AS (
        INSERT INTO pages (job_id, number, tenant_id, model, priority, job_size, revision, options,
                           part, member, is_native)
        SELECT id, number, tenant_id, page_model, priority, pages_total, revision,
               nullif(page_options, options), part,
               CASE WHEN member <> '{}' THEN member || (number - pages_before) END, is_native
        FROM job, jsonb_to_recordset(CAST(:runs AS jsonb)->'runs') AS runs (first int, last int,
                part text, member int[], pages_before int, is_native boolean),
            generate_series(first, last) AS number
    )
    SELECT page_model FROM job"""

# A batch's jobs last as long as the batch. A healed job keeps its expiry; a retry has cleared it.
_CONCLUDE = """-- Gives its final status to a job that the claim still holds.
    UPDATE jobs SET status = :status, stage = NULL, result_key = :result_key,
        result_checksums = :checksums, pdf_export = :pdf_export,
        healing_from = NULL, setback = NULL, error_code = :code,
        error_detail = :detail, finished_at = now(), lease_expires_at = NULL, stage_failures = 0,
        last_event = last_event + 1, expires_at = CASE WHEN batch_id IS NULL
            THEN coalesce(expires_at, expiry(tenant_id, :retention_days)) END
    WHERE id = :id AND fence = :fence AND lease_expires_at IS NOT NULL AND finished_at IS NULL
    RETURNING id, public_id, tenant_id, status, revision, stage, finished_at, webhook_url,
              trace_parent, record_job_move(jobs)"""

_RENEW = """-- Returns the claims that hold, and renews those whose jobs are not locked.
    WITH held AS MATERIALIZED (
        SELECT id, fence FROM jobs
        JOIN unnest(CAST(:ids AS bigint[]), CAST(:fences AS int[])) AS claim (id, fence)
            USING (id, fence)
        WHERE lease_expires_at IS NOT NULL
    ), renewed AS (
        UPDATE jobs SET lease_expires_at = now() + make_interval(secs => :lease)
        WHERE id IN (
            SELECT id FROM jobs JOIN held USING (id, fence)
            WHERE lease_expires_at IS NOT NULL FOR NO KEY UPDATE OF jobs SKIP LOCKED)
    )
    SELECT * FROM held"""


def claim_stage(
    database: Database,
    stage: Stage,
    *,
    lease_seconds: float,
    present: Collection[int] = (),
    at_limit: Collection[int] = (),
) -> StageClaim | None:
    """Tenants that are `present` come after the others, and those `at_limit` get nothing."""
    row = database.row(
        _CLAIM, stage=stage, lease=lease_seconds, present=list(present), at_limit=list(at_limit)
    )
    if row is None:
        return None
    source = StoredSource.from_row(row) if row.source_key else None
    return as_record(StageClaim, row, source=source, result=StoredResult.from_row(row))


def record_source(database: Database, claim: StageClaim, source: StoredSource) -> bool:
    with database.session() as session:
        row = session.row(_FETCHED, id=claim.job_row, fence=claim.fence, **asdict(source))
        if row:
            session.announce(Ticket(stage_queue("split")))
    return row is not None


def record_split(
    database: Database,
    claim: StageClaim,
    runs: Sequence[range],
    parts: Sequence[Part] = (),
    *,
    limit: int | None = None,
) -> bool:
    """Without `parts`, all the pages are the document's own, and are for the model.

    Pages that are not reserved come with their tenant's `limit`, and are refused anywhere near it.
    """
    pieces = list(_within_parts(runs, parts or [Part(runs[-1][-1])]))
    total = sum(map(len, runs))
    native = sum(piece["last"] - piece["first"] + 1 for piece in pieces if piece["is_native"])
    values = {"total": total, "needs_model": native < total, "runs": {"runs": pieces}}
    values |= {"is_reserved": not limit, "limit": limit or 0, "share": share_of_batches(limit or 0)}
    with database.session() as session:
        if job := session.row(_SPLIT, id=claim.job_row, fence=claim.fence, **values):
            announce_pages(session, job.page_model, total - native)
            if native:
                session.announce(TopUp(NATIVE_QUEUE, min(native, 16)))
    return job is not None


def _within_parts(runs: Sequence[range], parts: Sequence[Part]) -> Iterator[dict[str, Any]]:
    ends = list(accumulate(part.pages for part in parts))
    for run in runs:
        for index in range(bisect_left(ends, run[0]), bisect_left(ends, run[-1]) + 1):
            part, before = parts[index], ends[index] - parts[index].pages
            yield {
                "first": max(run[0], before + 1),
                "last": min(run[-1], ends[index]),
                "part": part.name,
                "member": part.member,
                "pages_before": before + part.is_unopened,
                "is_native": part.is_native,
            }


def conclude(
    database: Database,
    claim: StageClaim,
    status: JobStatus,
    *,
    error: PagemillError | None,
    result_key: str | None,
    retention_days: float,
    checksums: Mapping[str, Checksum] | None = None,
    pdf_export: Export | None = None,
) -> bool:
    # Without a webhook to enqueue, this is a single statement.
    with (database.transaction if claim.has_webhook else database.session)() as session:
        row = move_job(
            session,
            _CONCLUDE,
            id=claim.job_row,
            fence=claim.fence,
            status=status,
            result_key=result_key,
            checksums=dict(checksums) if checksums else None,
            pdf_export=pdf_export and pdf_export.model_dump(mode="json"),
            code=error and error.code,
            detail=error and error.sentence,
            retention_days=retention_days,
        )
    return row is not None


def postpone(database: Database, claim: Lease, *, delay: float, is_failure: bool) -> None:
    database.rows(
        """UPDATE jobs SET lease_expires_at = NULL, stage_failures = stage_failures + :failures,
                           stage_due_at = now() + make_interval(secs => :delay)
           WHERE id = :id AND fence = :fence AND lease_expires_at IS NOT NULL""",
        id=claim.job_row,
        fence=claim.fence,
        delay=delay,
        failures=int(is_failure),
    )


def renew(
    database: Database, claims: Collection[SomeLease], lease_seconds: float
) -> list[SomeLease]:
    """Returns the claims that still hold."""
    ids, fences = [claim.job_row for claim in claims], [claim.fence for claim in claims]
    held = set(map(tuple, database.rows(_RENEW, ids=ids, fences=fences, lease=lease_seconds)))
    return [claim for claim in claims if (claim.job_row, claim.fence) in held]


def expire_leases(database: Database) -> int:
    """Losing a coordinator counts no failure."""
    expired = database.rows(
        """UPDATE jobs SET lease_expires_at = NULL WHERE id IN (
               SELECT id FROM jobs WHERE lease_expires_at < now() FOR NO KEY UPDATE SKIP LOCKED)
           RETURNING id"""
    )
    return len(expired)
