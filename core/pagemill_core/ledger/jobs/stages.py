"""A coordinator's steps on a job. Each is leased and fenced, so it may safely run twice."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from pagemill_core.broker.messages import Ticket, stage_queue
from pagemill_core.errors import PagemillError
from pagemill_core.ledger.jobs.job_moves import move_job
from pagemill_core.ledger.jobs.job_reads import StoredResult
from pagemill_core.ledger.pages.tickets import announce_pages
from pagemill_core.postgres.database import Database, as_record
from pagemill_core.resources import JobStatus
from pagemill_core.storage.checked_reads import Checksum
from pagemill_core.storage.sources import StoredSource

Stage = Literal["fetch", "split", "assemble", "wind_down", "purge"]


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
        webhook_url IS NOT NULL AS has_webhook, result_key, result_checksums"""

_FETCHED = """-- Records the document of a job that the claim still holds.
    UPDATE jobs SET stage = 'split', stage_due_at = now(), stage_failures = 0,
        lease_expires_at = NULL, source_url = NULL, source_key = :key,
        source_digest = :digest, source_bytes = :size, media_type = :media_type
    WHERE id = :id AND fence = :fence AND lease_expires_at IS NOT NULL
      AND stage = 'fetch' RETURNING id"""

_SPLIT = """-- Creates the pages of a job that the claim still holds, from runs of their numbers.
    WITH job AS (
        UPDATE jobs SET stage = 'recognise', stage_due_at = now(), stage_failures = 0,
            lease_expires_at = NULL, pages_total = :total, pages_pending = :total,
            pages_in_revision = :total
        WHERE id = :id AND fence = :fence AND lease_expires_at IS NOT NULL AND stage = 'split'
        RETURNING *
    ), created AS (
        INSERT INTO pages (job_id, number, tenant_id, model, priority, job_size, revision, options)
        SELECT id, generate_series(first, last), tenant_id, page_model, priority, pages_total,
               revision, nullif(page_options, options)
        FROM job, unnest(CAST(:firsts AS int[]), CAST(:lasts AS int[])) AS runs (first, last)
    )
    SELECT page_model FROM job"""

# A batch's jobs last as long as the batch. A healed job keeps its expiry; a retry has cleared it.
_CONCLUDE = """-- Gives its final status to a job that the claim still holds.
    UPDATE jobs SET status = :status, stage = NULL, result_key = :result_key,
        result_checksums = :checksums, healing_from = NULL, setback = NULL, error_code = :code,
        error_detail = :detail, finished_at = now(), lease_expires_at = NULL, stage_failures = 0,
        last_event = last_event + 1, expires_at = CASE WHEN batch_id IS NULL
            THEN coalesce(expires_at, now() + nullif(:retention_days, 0) * interval '1 day') END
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


def record_split(database: Database, claim: StageClaim, runs: Collection[range]) -> bool:
    total = sum(map(len, runs))
    firsts, lasts = [run[0] for run in runs], [run[-1] for run in runs]
    with database.session() as session:
        job = session.row(
            _SPLIT, id=claim.job_row, fence=claim.fence, total=total, firsts=firsts, lasts=lasts
        )
        if job:
            announce_pages(session, job.page_model, total)
    return job is not None


def conclude(
    database: Database,
    claim: StageClaim,
    status: JobStatus,
    *,
    error: PagemillError | None,
    result_key: str | None,
    retention_days: float,
    checksums: Mapping[str, Checksum] | None = None,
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
            code=error and error.code,
            detail=error and error.sentence,
            retention_days=retention_days,
        )
    return row is not None


def postpone(database: Database, claim: StageClaim, *, delay: float, is_failure: bool) -> None:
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
    database: Database, claims: Collection[StageClaim], lease_seconds: float
) -> list[StageClaim]:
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
