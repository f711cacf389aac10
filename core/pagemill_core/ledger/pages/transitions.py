"""How a claimed page ends, or goes back to wait. Each move checks the fence, never the clock."""

from dataclasses import dataclass, field, fields
from typing import Any

from pagemill_core.broker.messages import Ticket, page_queue
from pagemill_core.errors import Interrupted, PageError
from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.page_moves import move_all_pages, move_pages
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Usage

STRIKES_TO_FAIL = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class PageRecord:
    """What the ledger keeps of a page that was read; its text is in the object at `result_key`."""

    attempts: int
    result_key: str | None = None
    has_text: bool = True
    error: PageError | None = None
    method: str | None = None
    warnings: list[str] = field(default_factory=list)
    figures: list[str] = field(default_factory=list)
    rotation: int = 0
    agreement: float | None = None
    checked_by: str | None = None
    confidence: float | None = None
    original_size: list[int] | None = None
    sent_size: list[int] | None = None
    usage: Usage = field(default_factory=Usage)
    cache_key: bytes | None = None


_SUCCEED = """-- Records the reading of a page that the claim still holds.
    WITH moved AS (
        UPDATE pages SET status = 'succeeded', finished_at = now(), lease_expires_at = NULL,
            attempts = :attempts, method = :method, warnings = :warnings, agreement = :agreement,
            checked_by = :checked_by, confidence = :confidence,
            cache_key = :cache_key, earlier = NULL, result_key = :result_key, figures = :figures,
            rotation = :rotation, original_size = :original_size, sent_size = :sent_size,
            prompt_tokens = prompt_tokens + :prompt_tokens,
            completion_tokens = completion_tokens + :completion_tokens,
            inference_seconds = inference_seconds + :inference_seconds
        WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
          AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        RETURNING pages
    )
    SELECT public_id, stage, page_model FROM record_page_moves(
        ARRAY(TABLE moved), 'running', NULL, :prompt_tokens, :completion_tokens, :inference_seconds)
"""

_FAIL = """-- Fails a page that the claim still holds, and keeps what was saved of its text.
    WITH held AS (
        -- It replaces neither text that once succeeded (`method` marks it) nor text by none.
        SELECT method IS NULL AND CAST(:result_key AS text) IS NOT NULL
               AND (:has_text OR result_key IS NULL) AS takes_text
        FROM pages WHERE job_id = :job AND number = :number AND fence = :fence
          AND status = 'running' AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        FOR NO KEY UPDATE
    ), chosen AS (
        UPDATE pages SET attempts = :attempts,
            result_key = CASE WHEN takes_text THEN :result_key ELSE result_key END,
            figures = CASE WHEN takes_text THEN :figures ELSE figures END,
            rotation = CASE WHEN takes_text THEN :rotation ELSE rotation END,
            original_size = CASE WHEN takes_text THEN :original_size ELSE original_size END,
            sent_size = CASE WHEN takes_text THEN :sent_size ELSE sent_size END
        FROM held WHERE job_id = :job AND number = :number RETURNING pages
    )
    SELECT public_id, stage, page_model FROM end_readings(ARRAY(TABLE chosen), 'failed', :code,
        :detail, :prompt_tokens, :completion_tokens, :inference_seconds)"""

_REQUEUE = """-- Makes a page that the claim still holds wait again, for `delay` unless it is null.
    WITH moved AS (
        UPDATE pages SET status = 'pending', lease_expires_at = NULL, attempts = :attempts,
            retry_at = now() + make_interval(secs => :delay), strikes = :strikes,
            interruptions = interruptions + :interruptions,
            prompt_tokens = prompt_tokens + :prompt_tokens,
            completion_tokens = completion_tokens + :completion_tokens,
            inference_seconds = inference_seconds + :inference_seconds
        WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
          AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        RETURNING pages
    )
    SELECT public_id, stage, page_model FROM record_page_moves(ARRAY(TABLE moved), 'running',
        :reason, :prompt_tokens, :completion_tokens, :inference_seconds)"""

_FAIL_WAITING = """-- Fails some of a job's waiting pages.
    SELECT public_id, stage FROM end_readings(ARRAY(
        SELECT pages FROM pages WHERE job_id = :job AND status = 'pending' AND revision <= :revision
          AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        LIMIT 2000 FOR NO KEY UPDATE SKIP LOCKED), 'failed', :code, :detail)"""

_CACHED = """-- The tenant's latest clean page with this key, unless its job is deleted.
    SELECT agreement, checked_by, confidence, result_key, figures, rotation, original_size,
           sent_size
    FROM pages
    WHERE tenant_id = :tenant AND cache_key = :key
      AND (SELECT stage IS DISTINCT FROM 'purge' FROM jobs WHERE id = job_id)
    ORDER BY finished_at DESC LIMIT 1"""


def finish(database: Database, claim: PageClaim, record: PageRecord) -> bool:
    """False if the page is no longer this claim's; then nothing has changed."""
    values = {column.name: getattr(record, column.name) for column in fields(record)}
    values |= record.usage.model_dump()
    if error := record.error:
        return _move(database, claim, _FAIL, code=error.code, detail=error.sentence, **values)
    if record.warnings:
        values["cache_key"] = None
    return _move(database, claim, _SUCCEED, **values)


def fail_waiting(database: Database, claim: PageClaim, error: PageError) -> None:
    """For a fault of the whole document, which each of its pages would be slow to find anew."""
    why = {"code": error.code, "detail": error.sentence}
    move_all_pages(database, _FAIL_WAITING, job=claim.job_row, revision=claim.revision, **why)


def back_off(
    database: Database, claim: PageClaim, *, attempts: int, reason: str, usage: Usage, delay: float
) -> bool:
    """An attempt was spent. The page is out of the claimable set until the sweeper releases it."""
    spent = {"attempts": attempts, **usage.model_dump()}
    return _requeue(database, claim, reason=reason, delay=delay, **spent)


def hand_back(database: Database, claim: PageClaim) -> bool:
    """The page is not at fault, so nothing is counted."""
    return _requeue(database, claim, reason="handed_back")


def interrupt(database: Database, claim: PageClaim) -> bool:
    """The sidecar died under this page, which may or may not be why."""
    strikes = claim.strikes + claim.is_suspect
    if strikes < STRIKES_TO_FAIL:
        return _requeue(database, claim, reason="interrupted", interruptions=1, strikes=strikes)
    error = Interrupted(
        "The model server crashed each time it read this page, also with no other page on it. "
        "Retry the page with a smaller image_size or another model."
    )
    return finish(database, claim, PageRecord(attempts=claim.attempts + 1, error=error))


def find_cached(database: Database, claim: PageClaim, cache_key: bytes) -> PageRecord | None:
    """The cache is the tenant's own clean pages, so it needs no eviction and dies with its jobs."""
    row = database.row(_CACHED, tenant=claim.tenant_id, key=cache_key)
    if row is None:
        return None
    return PageRecord(attempts=0, method="cache", cache_key=cache_key, **row._asdict())


def _requeue(
    database: Database, claim: PageClaim, *, delay: float | None = None, **changes: Any
) -> bool:
    unchanged = {"attempts": claim.attempts, "strikes": claim.strikes, "interruptions": 0}
    values = unchanged | Usage().model_dump() | changes
    return _move(database, claim, _REQUEUE, wake=delay is None, delay=delay, **values)


def _move(
    database: Database, claim: PageClaim, statement: str, *, wake: bool = False, **values: Any
) -> bool:
    with database.session() as session:
        moved = move_pages(
            session, statement, job=claim.job_row, number=claim.number, fence=claim.fence, **values
        )
        # Claims come back empty while a suspect runs, so its end must start them again.
        if moved and (wake or claim.is_suspect):
            session.announce(Ticket(page_queue(moved[0].page_model)))
    return bool(moved)
