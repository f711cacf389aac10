"""How a claimed page ends, or goes back to wait. Each move checks the fence, never the clock.

Attempts and tokens are added, never set: a quarantine may give some back under the claim.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal

from pagemill_core.broker.messages import Ticket, TopUp, page_queue
from pagemill_core.errors import Interrupted, PageError
from pagemill_core.ledger.fleet.servers import Server
from pagemill_core.ledger.jobs.job_moves import follow_job_move
from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.page_moves import move_all_pages, move_pages
from pagemill_core.ledger.pages.rereading import Rereading, fallback_options
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.resources import Usage

STRIKES_TO_FAIL = 3
AVOID_SECONDS = 30
"""A server's claims step over the pages that avoid it, so those must not pile up."""
# The server that a page avoids may well get the first of them.
_TICKETS_TO_REACH_ANOTHER_SERVER = 8

Ended = Literal["page", "job"]
"""A job of one page may end with it."""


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
    copied_from: tuple[Server, datetime] | None = None
    """Who read a cached page and when, while a quarantine may still recall it."""


_SUCCEED = """-- Records the reading of a page that the claim still holds.
    WITH moved AS (
        UPDATE pages SET status = 'succeeded', finished_at = now(), lease_expires_at = NULL,
            attempts = greatest(attempts + :tried, 0), method = :method, warnings = :warnings,
            agreement = :agreement, checked_by = :checked_by, confidence = :confidence,
            cache_key = :cache_key, earlier = NULL, result_key = :result_key, figures = :figures,
            rotation = :rotation, original_size = :original_size, sent_size = :sent_size,
            prompt_tokens = prompt_tokens + :prompt_tokens,
            completion_tokens = completion_tokens + :completion_tokens,
            inference_seconds = inference_seconds + :inference_seconds
        WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
          AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        RETURNING note_reading(pages, :by_model, :by_sidecar, :read_at, :result_key, :tried, 0,
            :prompt_tokens, :completion_tokens, :inference_seconds)
    )
    SELECT j.id, j.public_id, j.tenant_id, j.status, j.revision, j.stage, j.finished_at,
        j.webhook_url, j.trace_parent, j.status <> counted.status AS is_concluded
    FROM record_page_moves(ARRAY(TABLE moved), 'running', NULL, :prompt_tokens, :completion_tokens,
            :inference_seconds) AS counted,
        conclude_lone_page(counted) AS j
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
        UPDATE pages SET attempts = greatest(attempts + :tried, 0),
            earlier = CASE WHEN rereading IS NULL THEN earlier
                ELSE earlier || jsonb_build_object('attempts', attempts + :tried) END,
            result_key = CASE WHEN takes_text THEN :result_key ELSE result_key END,
            figures = CASE WHEN takes_text THEN :figures ELSE figures END,
            rotation = CASE WHEN takes_text THEN :rotation ELSE rotation END,
            original_size = CASE WHEN takes_text THEN :original_size ELSE original_size END,
            sent_size = CASE WHEN takes_text THEN :sent_size ELSE sent_size END
        FROM held WHERE job_id = :job AND number = :number
        RETURNING note_reading(pages, :by_model, :by_sidecar, :read_at, :result_key, :tried, 0,
            :prompt_tokens, :completion_tokens, :inference_seconds)
    )
    SELECT public_id, stage FROM end_readings(ARRAY(TABLE chosen), 'failed', :code,
        :detail, :prompt_tokens, :completion_tokens, :inference_seconds)"""

_HOLD_SUCCESS = """-- Makes this the reading that a page falls back on. The claim goes on.
    UPDATE pages SET method = :method, agreement = :agreement, checked_by = :checked_by,
        confidence = :confidence, result_key = :result_key, figures = :figures,
        rotation = :rotation, original_size = :original_size, sent_size = :sent_size,
        earlier = jsonb_build_object('status', 'succeeded', 'finished_at', now(), 'model', model,
            'options', options, 'worker', worker, 'attempts', attempts + :tried,
            'warnings', CAST(:warnings AS text[]))
    WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
      AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)"""

_HOLD_FAILURE = """-- The same for a failure and its saved text, unless the page has better.
    WITH held AS (
        SELECT method IS NULL AND CAST(:result_key AS text) IS NOT NULL
               AND (:has_text OR result_key IS NULL) AS takes_text
        FROM pages WHERE job_id = :job AND number = :number AND fence = :fence
          AND status = 'running' AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
          AND earlier IS NULL FOR NO KEY UPDATE
    )
    UPDATE pages SET result_key = CASE WHEN takes_text THEN :result_key ELSE result_key END,
        figures = CASE WHEN takes_text THEN :figures ELSE figures END,
        rotation = CASE WHEN takes_text THEN :rotation ELSE rotation END,
        original_size = CASE WHEN takes_text THEN :original_size ELSE original_size END,
        sent_size = CASE WHEN takes_text THEN :sent_size ELSE sent_size END,
        earlier = jsonb_build_object('status', 'failed', 'finished_at', now(), 'model', model,
            'options', options, 'worker', worker, 'attempts', attempts + :tried,
            'error_code', CAST(:code AS text), 'error_detail', CAST(:detail AS text))
    FROM held WHERE job_id = :job AND number = :number"""

_NEXT_STEP = """-- Says how a held page is read next. A fallback model begins with a clean sheet.
    UPDATE pages SET rereading = :rereading, model = :model,
        options = coalesce(CAST(:options AS jsonb), options),
        fallback_since = CASE WHEN :is_fallback THEN now() END,
        interruptions = CASE WHEN :is_fallback THEN 0 ELSE interruptions END,
        failed_on = NULL
    WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
      AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)"""

_REQUEUE = """-- Makes a page that the claim still holds wait again, for `delay` unless it is null.
    WITH moved AS (
        UPDATE pages SET status = 'pending', lease_expires_at = NULL,
            attempts = greatest(attempts + :tried, 0), strikes = :strikes,
            retry_at = now() + make_interval(secs => :delay),
            interruptions = interruptions + :interruptions,
            failed_on = CASE WHEN :avoids THEN sidecar ELSE failed_on END,
            avoid_until = CASE WHEN NOT :avoids THEN avoid_until WHEN EXISTS (
                    SELECT FROM workers w WHERE w.model = pages.model AND w.sidecar <> pages.sidecar
                      AND state = 'ready' AND is_live(last_seen_at))
                THEN now() + make_interval(secs => coalesce(:delay, 0) + :avoid_seconds) END,
            prompt_tokens = prompt_tokens + :prompt_tokens,
            completion_tokens = completion_tokens + :completion_tokens,
            inference_seconds = inference_seconds + :inference_seconds
        WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
          AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        RETURNING note_reading(pages, :by_model, :by_sidecar, :read_at, :result_key, :tried,
            :interruptions, :prompt_tokens, :completion_tokens, :inference_seconds)
    )
    SELECT public_id, stage FROM record_page_moves(ARRAY(TABLE moved), 'running',
        :reason, :prompt_tokens, :completion_tokens, :inference_seconds)"""

_FAIL_WAITING = """-- Fails some of a job's waiting pages.
    SELECT public_id, stage FROM end_readings(ARRAY(
        SELECT pages FROM pages WHERE job_id = :job AND status = 'pending' AND revision <= :revision
          AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        LIMIT 2000 FOR NO KEY UPDATE SKIP LOCKED), 'failed', :code, :detail)"""

_CACHED = """-- The tenant's latest clean page with this key, unless it is deleted or distrusted.
    SELECT agreement, checked_by, confidence, result_key, figures, rotation, original_size,
           sent_size, origin.model, origin.sidecar, origin.read_at
    FROM pages p LEFT JOIN LATERAL (
        SELECT model, sidecar, read_at, read_at <= distrusted_until(s) AS is_distrusted
        FROM recent_readings r JOIN servers s USING (model, sidecar)
        WHERE (r.job_id, r.number) = (p.job_id, p.number) AND r.result_key = p.result_key
        LIMIT 1) AS origin ON true
    WHERE tenant_id = :tenant AND cache_key = :key AND is_distrusted IS NOT TRUE
      AND (SELECT stage IS DISTINCT FROM 'purge' FROM jobs WHERE id = job_id)
    ORDER BY finished_at DESC LIMIT 1"""


def finish(database: Database, claim: PageClaim, record: PageRecord) -> Ended | None:
    """What has ended. None if the page is no longer this claim's; then nothing has changed.

    With an error, a page that has an earlier reading keeps that.
    """
    values = _values(claim, record)
    if record.warnings:
        values["cache_key"] = None
    with (database.transaction if claim.may_send_webhook else database.session)() as session:
        if not (moved := _move(session, claim, _FAIL if record.error else _SUCCEED, values)):
            return None
        if record.error or not moved[0].is_concluded:
            return "page"
        follow_job_move(session, moved[0])
        return "job"


def keep_earlier(database: Database, claim: PageClaim, *, attempts: int, usage: Usage) -> bool:
    """Ends a page whose new reading was no better than the one that it holds."""
    values = _values(claim, PageRecord(attempts=attempts, usage=usage))
    with database.session() as session:
        return bool(_move(session, claim, _FAIL, values))


def read_again(
    database: Database, claim: PageClaim, record: PageRecord, plan: Rereading, *, is_best: bool
) -> bool:
    """The page waits for another reading. If `record` is its best so far, it holds that."""
    values, is_fallback = _values(claim, record), plan.step == "fallback"
    model = claim.options.fallback_model if is_fallback else claim.server.model
    options = fallback_options(claim.options).model_dump(exclude_none=True) if is_fallback else None
    with database.transaction() as session:
        if is_best:
            session.rows(_HOLD_FAILURE if record.error else _HOLD_SUCCESS, **values)
        step = {"rereading": plan.model_dump(), "is_fallback": is_fallback}
        session.rows(_NEXT_STEP, model=model, options=options, **step, **values)
        session.announce(TopUp(page_queue(str(model)), _TICKETS_TO_REACH_ANOTHER_SERVER))
        changes = {"avoids": not is_fallback, "strikes": 0 if is_fallback else claim.strikes}
        return _requeue(session, claim, record, reason=plan.best.reason, **changes)


def fail_waiting(database: Database, claim: PageClaim, error: PageError) -> None:
    """For a fault of the whole document, which each of its pages would be slow to find anew."""
    why = {"code": error.code, "detail": error.sentence}
    move_all_pages(database, _FAIL_WAITING, job=claim.job_row, revision=claim.revision, **why)


def back_off(
    database: Database,
    claim: PageClaim,
    *,
    attempts: int,
    reason: str,
    usage: Usage,
    delay: float,
    blames_server: bool = False,
) -> bool:
    """An attempt was spent. The page is out of the claimable set until the sweeper releases it."""
    spent = PageRecord(attempts=attempts, usage=usage)
    with database.session() as session:
        return _requeue(session, claim, spent, reason=reason, delay=delay, avoids=blames_server)


def hand_back(database: Database, claim: PageClaim) -> bool:
    """The page is not at fault, so nothing is counted."""
    with database.session() as session:
        return _requeue(session, claim, PageRecord(attempts=claim.attempts), reason="handed_back")


def last_strike(claim: PageClaim) -> PageRecord | None:
    """How the page fails if the sidecar dies under this claim; None while it has strikes left."""
    if claim.strikes + claim.is_suspect < STRIKES_TO_FAIL:
        return None
    error = Interrupted(
        "The model server crashed each time it read this page, also with no other page on it. "
        "Retry the page with a smaller image_size or another model."
    )
    return PageRecord(attempts=claim.attempts + 1, error=error)


def interrupt(database: Database, claim: PageClaim) -> bool:
    """The sidecar died under this page, which may or may not be why."""
    if failure := last_strike(claim):
        return bool(finish(database, claim, failure))
    changes = {"interruptions": 1, "strikes": claim.strikes + claim.is_suspect}
    with database.session() as session:
        unspent = PageRecord(attempts=claim.attempts)
        return _requeue(session, claim, unspent, reason="interrupted", **changes)


def find_cached(database: Database, claim: PageClaim, cache_key: bytes) -> PageRecord | None:
    """The cache is the tenant's own clean pages, so it needs no eviction and dies with its jobs."""
    row = database.row(_CACHED, tenant=claim.tenant_id, key=cache_key)
    if row is None:
        return None
    page = row._asdict()
    server, read_at = Server(page.pop("model"), page.pop("sidecar")), page.pop("read_at")
    origin = (server, read_at) if read_at else None
    return PageRecord(attempts=0, method="cache", cache_key=cache_key, copied_from=origin, **page)


def _values(claim: PageClaim, record: PageRecord) -> dict[str, Any]:
    server, read_at = record.copied_from or (claim.server, None)
    return {
        **{column.name: getattr(record, column.name) for column in fields(record)},
        **record.usage.model_dump(),
        "job": claim.job_row,
        "number": claim.number,
        "fence": claim.fence,
        "tried": record.attempts - claim.attempts,
        "code": record.error and record.error.code,
        "detail": record.error and record.error.sentence,
        "by_model": server.model,
        "by_sidecar": server.sidecar,
        "read_at": read_at,
    }


def _requeue(
    session: Session,
    claim: PageClaim,
    spent: PageRecord,
    *,
    delay: float | None = None,
    **changes: Any,
) -> bool:
    unchanged = {"strikes": claim.strikes, "interruptions": 0, "avoids": False}
    values = _values(claim, spent) | unchanged | changes
    values |= {"delay": delay, "avoid_seconds": AVOID_SECONDS}
    return bool(_move(session, claim, _REQUEUE, values, wake=delay is None))


def _move(
    session: Session,
    claim: PageClaim,
    statement: str,
    values: dict[str, Any],
    *,
    wake: bool = False,
) -> Sequence[Row]:
    moved = move_pages(session, statement, **values)
    # Claims come back empty while a suspect runs or a tenant is full, so this starts them again.
    if moved and (wake or claim.is_suspect or claim.is_limited):
        session.announce(Ticket(page_queue(claim.server.model)))
    return moved
