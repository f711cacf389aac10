"""Filling a job's schema: the stage `extract`, which a worker of the extraction model leases.

An assembly hands the job over, and gets it back with its fields or with the reason for none.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from pagemill_core.broker.messages import JobChanged, Ticket, TopUp, extraction_queue, stage_queue
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.postgres.database import Database, Row, Session, as_record
from pagemill_core.resources import Reason, Usage

CANCELLED = Reason(code="cancelled", detail="The extraction was cancelled. Retry the job.")

_PAGES_DIGEST = """-- Changes whenever the text that fields are taken from does.
    SELECT md5(string_agg(result_key, ' ' ORDER BY number)) AS digest
    FROM pages WHERE job_id = :job AND status = 'succeeded'"""

_HAND_OVER = """-- Makes a job that the claim still holds wait for its extraction model.
    UPDATE jobs SET stage = 'extract', stage_due_at = now(), stage_failures = 0,
        lease_expires_at = NULL, extraction_attempts = 0, extraction_error = NULL,
        fields_made_from = NULL, fields_key = CASE WHEN NOT :is_lost THEN fields_key END
    WHERE id = :id AND fence = :fence AND lease_expires_at IS NOT NULL AND stage = 'assemble'
    RETURNING extraction_model"""

_CLAIM = """-- Leases the first job that waits for the model; of an absent tenant, if there is one.
    WITH full_up AS (
        SELECT id FROM tenants WHERE CASE WHEN max_running_pages IS NOT NULL
            THEN running_pages(id) >= max_running_pages END
    ), of_absent AS (
        SELECT id, tenant_id FROM jobs
        WHERE stage = 'extract' AND extraction_model = :model AND stage_due_at <= now()
          AND lease_expires_at IS NULL AND tenant_id NOT IN (TABLE full_up)
          AND tenant_id <> ALL(CAST(:present AS bigint[]))
        ORDER BY priority, stage_due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), of_any AS (
        SELECT id, tenant_id FROM jobs
        WHERE stage = 'extract' AND extraction_model = :model AND stage_due_at <= now()
          AND lease_expires_at IS NULL AND tenant_id NOT IN (TABLE full_up)
        ORDER BY priority, stage_due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    )
    UPDATE jobs SET fence = fence + 1, lease_expires_at = now() + make_interval(secs => :lease)
    WHERE id = (SELECT id FROM (TABLE of_absent UNION ALL TABLE of_any LIMIT 1) AS chosen
                WHERE may_run_another(tenant_id))
    RETURNING id AS job_row, public_id AS job_id, fence, tenant_id, stage_failures AS failures,
        fields_schema AS schema, pages_total, trace_parent,
        (SELECT max_running_pages IS NOT NULL FROM tenants WHERE id = tenant_id) AS is_limited"""

_SPEND = """-- Adds to the job's usage, and moves that to the extraction model.
    WITH job AS (
        UPDATE jobs SET extraction_attempts = extraction_attempts + :attempts,
            prompt_tokens = prompt_tokens + :prompt_tokens,
            completion_tokens = completion_tokens + :completion_tokens,
            inference_seconds = inference_seconds + :inference_seconds
        WHERE id = :id AND fence = :fence AND stage = 'extract' RETURNING *
    )
    INSERT INTO usage_tallies (tenant_id, day, model, method, prompt_tokens, completion_tokens,
                               inference_seconds)
    SELECT tenant_id, (created_at AT TIME ZONE 'UTC')::date, side.model, side.method,
           sign * :prompt_tokens, sign * :completion_tokens, sign * :inference_seconds
    FROM job, LATERAL (VALUES (extraction_model, 'extraction', 1), (model, 'model', -1))
        AS side (model, method, sign)"""

_END = """-- Gives the job back to its assembly. With an error, earlier fields stay readable.
    UPDATE jobs SET stage = 'assemble', stage_due_at = now(), stage_failures = 0, setback = NULL,
        lease_expires_at = NULL, fence = fence + 1, extraction_error = :error,
        fields_made_from = :digest, fields_key = coalesce(:key, fields_key),
        fields_warned = coalesce(:warned, fields_warned)
    WHERE id = :id AND fence = coalesce(:fence, fence) AND stage = 'extract' RETURNING public_id"""

_LEVELS = """-- For each model that is served, the jobs that wait for it, up to 16.
    SELECT model, (
        SELECT count(*) FROM (
            SELECT FROM jobs WHERE stage = 'extract' AND extraction_model = fleet.model
              AND stage_due_at <= now() AND lease_expires_at IS NULL
            ORDER BY priority, stage_due_at LIMIT 16) AS waiting) AS level
    FROM (SELECT DISTINCT model FROM workers WHERE is_live(last_seen_at) AND state = 'ready') fleet
"""


@dataclass(frozen=True, slots=True)
class ExtractionClaim:
    job_row: int
    job_id: str
    fence: int
    tenant_id: int
    failures: int
    schema: str = field(repr=False)
    pages_total: int
    trace_parent: str | None
    is_limited: bool
    """Its tenant has a limit on running pages."""


def extraction_state(database: Database, job_row: int) -> Row:
    """`fields_key`, `extraction_error`, and `is_current`: whether these are of today's pages."""
    return database.one(
        """SELECT fields_key, extraction_error, fields_made_from = :digest AS is_current
           FROM jobs WHERE id = :job""",
        job=job_row,
        digest=database.one(_PAGES_DIGEST, job=job_row).digest,
    )


def hand_over(database: Database, claim: StageClaim, *, is_lost: bool) -> None:
    with database.session() as session:
        if job := session.row(_HAND_OVER, id=claim.job_row, fence=claim.fence, is_lost=is_lost):
            session.announce(Ticket(extraction_queue(job.extraction_model)))
            session.announce(JobChanged(claim.job_id, is_final=False))


def claim_extraction(
    database: Database, model: str, *, lease_seconds: float, present: Collection[int] = ()
) -> ExtractionClaim | None:
    with database.session() as session:
        if row := session.row(_CLAIM, model=model, lease=lease_seconds, present=list(present)):
            session.announce(Ticket(extraction_queue(model)))
    return as_record(ExtractionClaim, row) if row else None


def spend(database: Database, claim: ExtractionClaim, usage: Usage, attempts: int) -> None:
    held = {"id": claim.job_row, "fence": claim.fence}
    database.rows(_SPEND, attempts=attempts, **held, **usage.model_dump())


def record_fields(database: Database, claim: ExtractionClaim, key: str, warned: int) -> bool:
    with database.session() as session:
        return _end(session, claim.job_row, fence=claim.fence, key=key, warned=warned)


def give_up(database: Database, job_row: int, reason: Reason, *, fence: int | None = None) -> bool:
    """Without a fence it also ends whatever claim there is."""
    with database.session() as session:
        return _end(session, job_row, fence=fence, error=reason.model_dump())


def top_up_extraction_queues(database: Database) -> None:
    with database.session() as session:
        for model, level in session.rows(_LEVELS):
            if level:
                session.announce(TopUp(extraction_queue(model), level))


def _end(session: Session, job_row: int, **outcome: object) -> bool:
    digest = session.one(_PAGES_DIGEST, job=job_row).digest
    values = dict.fromkeys(("error", "key", "warned")) | outcome
    if ended := session.row(_END, id=job_row, digest=digest, **values):
        session.announce(Ticket(stage_queue("assemble")))
    return ended is not None
