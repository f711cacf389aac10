"""A coordinator's steps on a batch. Each is short, and commits only under the current fence."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from pagemill_core.broker.messages import Ticket, TopUp, stage_queue
from pagemill_core.errors import (
    AllJobsFailed,
    AlreadyConverted,
    InvalidState,
    NoDocuments,
    NotFound,
    PagemillError,
)
from pagemill_core.ids import new_id
from pagemill_core.ledger.batches.batch_controls import Input, add_inputs, end_batch, withdraw_jobs
from pagemill_core.ledger.batches.batch_reads import read_batch
from pagemill_core.ledger.jobs.deletion import MARK_DELETED
from pagemill_core.ledger.jobs.retries import Retry, finish_cancelling, reopen_job
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.ledger.tenants.waiting_limit import take_room
from pagemill_core.postgres.database import Database, Row, Session, as_record
from pagemill_core.resources import Reason

_ADMIT = """-- Turns waiting inputs into jobs or skips, in their order.
    WITH taken AS (
        DELETE FROM batch_inputs WHERE batch_id = :id AND id = ANY(:inputs) RETURNING *
    ), created AS (
        INSERT INTO jobs (public_id, tenant_id, batch_id, stage, last_event, filename,
            source_url, output, reference, metadata, priority, model, options,
            page_model, page_options, use_cache, page_selection, password, fields_schema,
            extraction_model)
        SELECT job.public_id, b.tenant_id, b.id, 'fetch', 1, t.name, t.source_url,
            job.output, b.reference, b.metadata, b.priority, b.page_model,
            b.page_options, b.page_model, b.page_options, b.use_cache, b.page_selection,
            b.password, b.fields_schema, b.extraction_model
        FROM unnest(CAST(:admitted AS bigint[]), CAST(:job_ids AS text[]),
                    CAST(:outputs AS text[])) AS job (input, public_id, output)
        JOIN taken t ON t.id = job.input JOIN batches b ON b.id = :id
        ORDER BY t.id RETURNING id
    ), recorded AS (
        INSERT INTO events (job_id, number, type) SELECT id, 1, 'job.queued' FROM created
    ), skipped AS (
        INSERT INTO batch_skips (batch_id, name, code, detail)
        SELECT :id, t.name, skip.code, skip.detail
        FROM unnest(CAST(:skipped AS bigint[]), CAST(:codes AS text[]),
                    CAST(:details AS text[])) AS skip (input, code, detail)
        JOIN taken t ON t.id = skip.input ORDER BY t.id RETURNING id
    )
    UPDATE batches SET inputs_waiting = inputs_waiting - (SELECT count(*) FROM taken),
                       inputs_skipped = inputs_skipped + (SELECT count(*) FROM skipped)
    WHERE id = :id"""

_SKIP = """-- Notes one more skipped input.
    WITH skipped AS (
        INSERT INTO batch_skips (batch_id, name, code, detail)
        VALUES (:batch_id, :filename, :code, :detail)
    )
    UPDATE batches SET inputs_skipped = inputs_skipped + 1 WHERE id = :batch_id"""

_CLAIM = """-- Leases the batch that has been due longest, of a tenant that is not busy.
    UPDATE batches SET fence = fence + 1, due_at = now() + make_interval(secs => :lease),
        status = CASE WHEN status = 'queued' THEN 'running' ELSE status END
    WHERE id = (SELECT id FROM batches WHERE due_at <= now()
                  AND tenant_id <> ALL(CAST(:busy AS bigint[]))
                ORDER BY due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING *, (SELECT max_waiting_pages FROM tenants WHERE id = tenant_id)"""

_TO_RETRY = """-- The next of a batch's jobs that did not succeed, and the pages that they lack.
    SELECT id, tenant_id, coalesce(pages_total - pages_succeeded, 0) AS pages
    FROM jobs WHERE batch_id = :id AND id > :after
      AND status IN ('partial', 'failed', 'cancelled') AND stage IS DISTINCT FROM 'purge'
    ORDER BY id LIMIT :limit"""


class BatchLost(Exception):
    """The batch was cancelled, deleted or taken over since it was claimed."""


@dataclass(frozen=True, slots=True, eq=False)
class BatchClaim:
    row: int
    batch_id: str
    fence: int
    tenant_id: int
    is_deleted: bool
    prefix: str | None
    output: str | None
    page_selection: str | None
    listing_cursor: str | None
    listing_failures: int
    retry_cursor: int | None
    retry: Retry = field(repr=False)
    fields_schema: str | None = field(repr=False)
    max_waiting_pages: int | None
    """The tenant's own."""


@dataclass(frozen=True, slots=True)
class Pause:
    """What follows a step."""

    seconds: float
    reason: Reason | None = None
    is_listing_failure: bool = False


def claim_batch(
    database: Database, *, lease_seconds: float, busy_tenants: Collection[int]
) -> BatchClaim | None:
    row = database.row(_CLAIM, lease=lease_seconds, busy=list(busy_tenants))
    if row is None:
        return None
    retry = Retry(
        row.page_model,
        row.page_options,
        password=row.password,
        extraction_model=row.extraction_model,
    )
    return as_record(BatchClaim, row, row=row.id, batch_id=row.public_id, retry=retry)


def renew(
    database: Database, claims: Collection[BatchClaim], lease_seconds: float
) -> list[BatchClaim]:
    """Returns the claims that still hold."""
    sql = """UPDATE batches SET due_at = now() + make_interval(secs => :lease)
             WHERE id = :id AND fence = :fence RETURNING id"""
    return [c for c in claims if database.row(sql, id=c.row, fence=c.fence, lease=lease_seconds)]


def reschedule(database: Database, claim: BatchClaim, pause: Pause) -> None:
    """Ends the claim."""
    database.rows(
        """UPDATE batches SET fence = fence + 1, due_at = now() + make_interval(secs => :delay),
                              setback = :reason, listing_failures = listing_failures + :failures
           WHERE id = :id AND fence = :fence""",
        id=claim.row,
        fence=claim.fence,
        delay=pause.seconds,
        reason=pause.reason.model_dump() if pause.reason else None,
        failures=int(pause.is_listing_failure),
    )


def record_listing(
    database: Database, claim: BatchClaim, inputs: Sequence[Input], *, cursor: str | None
) -> None:
    with _holding(database, claim) as session:
        add_inputs(session, claim.row, inputs)
        session.rows(
            "UPDATE batches SET listing_cursor = :at, listing_failures = 0 WHERE id = :id",
            id=claim.row,
            at=cursor,
        )


def unfinished_jobs(database: Database, claim: BatchClaim) -> tuple[int, int]:
    """The batch's, and all of its tenant's that are not yet split."""
    row = database.one(
        """SELECT count(*) FILTER (WHERE batch_id = :id) AS jobs,
                  count(*) FILTER (WHERE pages_total IS NULL) AS unsplit
           FROM jobs WHERE tenant_id = :tenant AND finished_at IS NULL""",
        tenant=claim.tenant_id,
        id=claim.row,
    )
    return row.jobs, row.unsplit


def next_inputs(database: Database, claim: BatchClaim, *, limit: int) -> Sequence[Row]:
    return database.rows(
        "SELECT id, name FROM batch_inputs WHERE batch_id = :id ORDER BY id LIMIT :limit",
        id=claim.row,
        limit=limit,
    )


def admit(
    database: Database,
    claim: BatchClaim,
    outputs: Mapping[int, str | None],
    skips: Mapping[int, PagemillError],
) -> None:
    """Both are keyed by the input's id; those in `outputs` become jobs."""
    with _holding(database, claim) as session:
        session.rows(
            _ADMIT,
            id=claim.row,
            inputs=[*outputs, *skips],
            admitted=list(outputs),
            job_ids=[new_id("job") for _ in outputs],
            outputs=list(outputs.values()),
            skipped=list(skips),
            codes=[error.code for error in skips.values()],
            details=[error.sentence for error in skips.values()],
        )
        session.announce(TopUp(stage_queue("fetch"), min(len(outputs), 16)))


def skip_job(database: Database, claim: StageClaim, error: PagemillError) -> None:
    """The download showed that the input is no document: a skip takes its job's place."""
    with database.transaction() as session:
        session.rows("SELECT 1 FROM batches WHERE id = :id FOR NO KEY UPDATE", id=claim.batch_row)
        held = MARK_DELETED.filter_by(id=claim.job_row, fence=claim.fence, finished_at=None)
        leased = held.where(jobs.c.lease_expires_at.is_not(None))
        if job := session.row(leased.returning(jobs.c.batch_id, jobs.c.filename)):
            session.rows(_SKIP, code=error.code, detail=error.sentence, **job._asdict())
            session.announce(Ticket(stage_queue("purge")))


def retry_some_jobs(
    database: Database, claim: BatchClaim, *, limit: int, max_waiting_pages: int
) -> bool:
    """False if it stopped at a job whose pages do not fit under the waiting limit."""
    retried = database.rows(_TO_RETRY, id=claim.row, after=claim.retry_cursor, limit=limit)
    move_cursor = "UPDATE batches SET retry_cursor = :at WHERE id = :id"
    for job in retried:
        if not finish_cancelling(database, job.id):
            return True
        with _holding(database, claim) as session:
            if not take_room(session, job, job.pages, limit=max_waiting_pages, is_in_batch=True):
                return False
            # Its user may have retried or deleted the job meanwhile.
            with suppress(InvalidState, NotFound):
                reopen_job(session, job.id, claim.retry)
            session.rows(move_cursor, id=claim.row, at=job.id)
    if len(retried) < limit:
        with _holding(database, claim) as session:
            session.rows(move_cursor, id=claim.row, at=None)
    return True


def conclude_batch(database: Database, claim: BatchClaim, *, retention_days: float) -> None:
    """Once no input waits. Does nothing if a job is at work after all."""
    with _holding(database, claim) as session:
        counts = read_batch(session, claim.row).job_counts
        if counts.queued or counts.running:
            return
        end = partial(end_batch, session, claim.row, retention_days=retention_days)
        skipped = "SELECT 1 FROM batch_skips WHERE batch_id = :id AND code = :code LIMIT 1"
        if not counts.total and not session.row(skipped, id=claim.row, code=AlreadyConverted.code):
            detail = "No input is a document. Check the prefix, and the skipped inputs."
            end("failed", error=NoDocuments(detail))
        elif counts.succeeded == counts.total:
            end("succeeded")
        elif counts.succeeded or counts.partial:
            end("partial")
        else:
            detail = "No job succeeded. GET /v1/jobs?batch=ID gives each one's error."
            end("failed", error=AllJobsFailed(detail))


def fail_batch(
    database: Database, claim: BatchClaim, error: PagemillError, *, retention_days: float
) -> None:
    with _holding(database, claim) as session:
        end_batch(session, claim.row, "failed", retention_days=retention_days, error=error)
    withdraw_jobs(database, claim.row)


def drop_if_purged(database: Database, claim: BatchClaim) -> None:
    database.rows(
        """DELETE FROM batches WHERE id = :id AND is_deleted
             AND NOT EXISTS (SELECT FROM jobs WHERE batch_id = :id)""",
        id=claim.row,
    )


@contextmanager
def _holding(database: Database, claim: BatchClaim) -> Iterator[Session]:
    with database.transaction() as session:
        lock = "SELECT 1 FROM batches WHERE id = :id AND fence = :fence FOR NO KEY UPDATE"
        if not session.row(lock, id=claim.row, fence=claim.fence):
            raise BatchLost
        yield session
