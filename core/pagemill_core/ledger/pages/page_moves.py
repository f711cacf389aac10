"""The bookkeeping that every page transition shares, so that none can leave it out."""

from collections.abc import Sequence
from typing import Any

from pagemill_core.broker.messages import JobChanged, Ticket, stage_queue
from pagemill_core.postgres.database import Row, Session
from pagemill_core.resources import PageStatus

_OUTCOME = (
    *("status", "error_code", "error_detail", "finished_at"),
    *("model", "options", "worker", "attempts", "warnings", "cache_key"),
)
# For the column `earlier` of the page `p`, as it is reopened.
AS_EARLIER = f"""CASE WHEN p.status = 'succeeded' THEN
    jsonb_build_object({", ".join(f"'{column}', p.{column}" for column in _OUTCOME)}) END"""
REOPEN = """status = 'pending', attempts = 0, interruptions = 0, strikes = 0, warnings = '{}',
    error_code = NULL, error_detail = NULL, retry_error_code = NULL, retry_error_detail = NULL,
    finished_at = NULL, cache_key = NULL"""


def end_unread(status: PageStatus, *, attempts: str = "p.attempts") -> str:
    """The `change` for a reading that failed or was cancelled, for the reason `:code`, `:detail`.

    A page that had succeeded before is put back as it was then, and notes the reason.
    """
    code, detail = "CAST(:code AS text)", "CAST(:detail AS text)"
    error = f", 'error_code', {code}, 'error_detail', {detail}" if status == "failed" else ""
    return f"""({", ".join(_OUTCOME)}) = (
        SELECT {", ".join(_OUTCOME)} FROM jsonb_populate_record(p, coalesce(p.earlier,
            jsonb_build_object('status', '{status}', 'finished_at', now(),
                               'attempts', CAST({attempts} AS int) {error})))),
        retry_error_code = CASE WHEN p.earlier IS NOT NULL THEN {code} END,
        retry_error_detail = CASE WHEN p.earlier IS NOT NULL THEN {detail} END,
        earlier = NULL, retry_at = NULL, lease_expires_at = NULL"""


def page_move(*, was: PageStatus, chosen: str, change: str, returning: str = "") -> str:
    """One statement that changes pages of one job, updates its counters and writes the events.

    `chosen` selects and locks the `job_id` and `number` of pages whose status is `was`. `change`
    is the SET list. `returning` adds columns of the page (`m`) and the job (`j`) to the result.

    The job's row is locked last and for no round trip, because every worker needs it.
    """

    def gain(status: str) -> str:
        lost = " - count(*)" if status == was else ""
        return f"count(*) FILTER (WHERE status = '{status}'){lost} AS {status}"

    statuses = ("pending", "running", "succeeded", "failed", "cancelled")
    is_read = (
        "j.stage = 'recognise' AND j.pages_pending + t.pending + j.pages_running + t.running = 0"
    )
    return f"""
    WITH chosen AS MATERIALIZED ({chosen}),
    moved AS (
        UPDATE pages p SET {change} FROM chosen c
        WHERE p.job_id = c.job_id AND p.number = c.number RETURNING p.*
    ),
    tally AS (
        SELECT job_id, count(*) AS pages, count(*) FILTER (WHERE warnings <> '{{}}') AS warned,
               {", ".join(map(gain, statuses))},
               (SELECT status = 'queued' AND {was == "pending"} FROM jobs WHERE id = job_id
                FOR NO KEY UPDATE) AS starts
        FROM moved GROUP BY job_id
    ),
    counted AS (
        UPDATE jobs j SET
            {", ".join(f"pages_{s} = j.pages_{s} + t.{s}" for s in (*statuses, "warned"))},
            prompt_tokens = j.prompt_tokens + :prompt_tokens,
            completion_tokens = j.completion_tokens + :completion_tokens,
            inference_seconds = j.inference_seconds + :inference_seconds,
            last_event = j.last_event + t.starts::int + t.pages,
            status = CASE WHEN t.starts THEN 'running' ELSE j.status END,
            started_at = coalesce(j.started_at, CASE WHEN t.starts THEN now() END),
            revision_started_at = CASE WHEN t.starts THEN now() ELSE j.revision_started_at END,
            setback = CASE WHEN t.succeeded + t.failed = 0 THEN j.setback END,
            stage = CASE WHEN {is_read} THEN 'assemble' ELSE j.stage END,
            stage_due_at = CASE WHEN {is_read} THEN now() ELSE j.stage_due_at END
        FROM tally t WHERE j.id = t.job_id
        RETURNING j.*, t.starts, j.last_event - t.pages AS event_before
    ),
    recorded AS (
        INSERT INTO events (job_id, number, type, page, reason)
        SELECT id, event_before, 'job.running', NULL, NULL FROM counted WHERE starts
        UNION ALL
        SELECT j.id, j.event_before + row_number() OVER (ORDER BY m.number), 'page.' || m.status,
               m.number, coalesce(m.error_code, m.retry_error_code, :reason)
        FROM moved m, counted j
    )
    SELECT j.public_id, j.stage, m.model {returning} FROM moved m, counted j"""


_NOTHING_SPENT = {"prompt_tokens": 0, "completion_tokens": 0, "inference_seconds": 0.0}


def move_pages(session: Session, statement: str, /, **values: Any) -> Sequence[Row]:
    """Runs a `page_move`. The values may hold the event's `reason` and the usage to add."""
    moved = session.rows(statement, **{"reason": None, **_NOTHING_SPENT, **values})
    if moved:
        session.announce(JobChanged(moved[0].public_id, is_final=False))
        if moved[0].stage == "assemble":
            session.announce(Ticket(stage_queue("assemble")))
    return moved
