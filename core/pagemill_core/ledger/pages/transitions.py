"""How a claimed page ends, or goes back to wait. Each move checks the fence, never the clock."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pagemill_core.broker.messages import Ticket, page_queue
from pagemill_core.errors import Interrupted, PageError
from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.page_moves import end_unread, move_pages, page_move
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Usage

STRIKES_TO_FAIL = 3
# Far beyond what losing spot nodes does to one page: only a page that kills its node gets here.
INTERRUPTIONS_TO_FAIL = 25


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
    original_size: list[int] | None = None
    sent_size: list[int] | None = None
    usage: Usage = field(default_factory=Usage)
    cache_key: bytes | None = None


def _held_move(change: str) -> str:
    return page_move(
        was="running",
        chosen="""SELECT job_id, number FROM pages
                  WHERE job_id = :job AND number = :number AND fence = :fence AND status = 'running'
                    AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
                  FOR NO KEY UPDATE""",
        change=f"""{change},
                   prompt_tokens = p.prompt_tokens + :prompt_tokens,
                   completion_tokens = p.completion_tokens + :completion_tokens,
                   inference_seconds = p.inference_seconds + :inference_seconds""",
    )


_WITH_TEXT = ("result_key", "figures", "rotation", "original_size", "sent_size")
_SUCCEED = _held_move(
    """status = 'succeeded', finished_at = now(), attempts = :attempts, method = :method,
       warnings = :warnings, agreement = :agreement, cache_key = :cache_key, earlier = NULL,
       lease_expires_at = NULL, """
    + ", ".join(f"{column} = :{column}" for column in _WITH_TEXT)
)
# A failed retry replaces neither text that once succeeded (`method` marks it) nor text by none.
_FAIL = _held_move(
    f"{end_unread('failed', attempts=':attempts')}, "
    + ", ".join(
        f"""{column} = CASE WHEN p.method IS NULL AND CAST(:result_key AS text) IS NOT NULL
                                 AND (:has_text OR p.result_key IS NULL)
                            THEN :{column} ELSE p.{column} END"""
        for column in _WITH_TEXT
    )
)
_WAIT = "status = 'pending', lease_expires_at = NULL"
_BACK_OFF = _held_move(
    f"{_WAIT}, attempts = :attempts, retry_at = now() + make_interval(secs => :delay)"
)
_HAND_BACK = _held_move(_WAIT)
_INTERRUPTED = "interruptions = p.interruptions + 1"
_INTERRUPT = _held_move(f"{_WAIT}, {_INTERRUPTED}, strikes = :strikes")

_EXPIRIES = [
    page_move(
        was="running",
        chosen=f"""SELECT job_id, number FROM pages
                   WHERE job_id = :job AND status = 'running' AND lease_expires_at < now()
                     AND interruptions + 1 {comparison} {INTERRUPTIONS_TO_FAIL}
                     AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
                   FOR NO KEY UPDATE SKIP LOCKED""",
        change=f"{change}, {_INTERRUPTED}",
    )
    for comparison, change in (("<", _WAIT), (">=", end_unread("failed")))
]
_FAIL_WAITING = page_move(
    was="pending",
    chosen="""SELECT job_id, number FROM pages
              WHERE job_id = :job AND status = 'pending' AND revision <= :revision
                AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
              LIMIT 2000 FOR NO KEY UPDATE SKIP LOCKED""",
    change=end_unread("failed"),
)


def finish(database: Database, claim: PageClaim, record: PageRecord) -> bool:
    """False if the page is no longer this claim's; then nothing has changed."""
    values = {column: getattr(record, column) for column in ("attempts", *_WITH_TEXT)}
    values |= record.usage.model_dump()
    if error := record.error:
        values |= {"code": error.code, "detail": error.sentence, "has_text": record.has_text}
        return _move(database, claim, _FAIL, **values)
    return _move(
        database,
        claim,
        _SUCCEED,
        method=record.method,
        warnings=record.warnings,
        agreement=record.agreement,
        cache_key=None if record.warnings else record.cache_key,
        **values,
    )


def fail_waiting(database: Database, claim: PageClaim, error: PageError) -> None:
    """For a fault of the whole document, which each of its pages would be slow to find anew."""
    why = {"code": error.code, "detail": error.sentence}
    with database.session() as session:
        while move_pages(session, _FAIL_WAITING, job=claim.job_row, revision=claim.revision, **why):
            pass


def back_off(
    database: Database, claim: PageClaim, *, attempts: int, reason: str, usage: Usage, delay: float
) -> bool:
    """An attempt was spent. The page is out of the claimable set until the sweeper releases it."""
    values = {"attempts": attempts, "reason": reason, "delay": delay, **usage.model_dump()}
    return _move(database, claim, _BACK_OFF, **values)


def hand_back(database: Database, claim: PageClaim) -> bool:
    """The page is not at fault, so nothing is counted."""
    return _move(database, claim, _HAND_BACK, wake=True, reason="handed_back")


def interrupt(database: Database, claim: PageClaim) -> bool:
    """The sidecar died under this page, which may or may not be why."""
    strikes = claim.strikes + claim.is_suspect
    if strikes < STRIKES_TO_FAIL:
        return _move(database, claim, _INTERRUPT, wake=True, reason="interrupted", strikes=strikes)
    error = Interrupted(
        "The model server crashed each time it read this page, also with no other page on it. "
        "Retry the page with a smaller image_size or another model."
    )
    return finish(database, claim, PageRecord(attempts=claim.attempts + 1, error=error))


def renew(
    database: Database, claims: Collection[PageClaim], lease_seconds: float
) -> list[PageClaim]:
    """Returns the claims that still hold, on uncancelled jobs."""
    # Most pages finish within a tenth of a lease, and so never cost a write here.
    rows = database.rows(
        """WITH held AS MATERIALIZED (
               SELECT p.job_id, p.number, p.fence
               FROM unnest(CAST(:jobs AS bigint[]), CAST(:numbers AS int[]), CAST(:fences AS int[]))
                    AS claim (job_id, number, fence)
               JOIN pages p USING (job_id, number, fence) JOIN jobs j ON j.id = p.job_id
               WHERE p.status = 'running' AND j.finished_at IS NULL
           ), ageing AS (
               SELECT p.job_id, p.number FROM pages p JOIN held USING (job_id, number, fence)
               WHERE p.lease_expires_at < now() + make_interval(secs => :lease * 0.9)
               FOR NO KEY UPDATE OF p SKIP LOCKED
           ), renewed AS (
               UPDATE pages p SET lease_expires_at = now() + make_interval(secs => :lease)
               FROM ageing a WHERE p.job_id = a.job_id AND p.number = a.number
           )
           SELECT * FROM held""",
        jobs=[claim.job_row for claim in claims],
        numbers=[claim.number for claim in claims],
        fences=[claim.fence for claim in claims],
        lease=lease_seconds,
    )
    held = set(map(tuple, rows))
    return [claim for claim in claims if (claim.job_row, claim.number, claim.fence) in held]


def expire_leases(database: Database) -> int:
    detail = (
        f"The worker was lost {INTERRUPTIONS_TO_FAIL} times while it read this page. "
        "Retry the page; if that happens again, the operator should look at the node's logs."
    )
    with database.session() as session:
        jobs = session.rows("SELECT DISTINCT job_id FROM pages WHERE lease_expires_at < now()")
        why = {"reason": "lease_expired", "code": Interrupted.code, "detail": detail}
        return sum(
            len(move_pages(session, statement, job=job.job_id, **why))
            for job in jobs
            for statement in _EXPIRIES
        )


def release_backed_off(database: Database) -> None:
    database.rows(
        """UPDATE pages SET retry_at = NULL WHERE (job_id, number) IN (
               SELECT job_id, number FROM pages WHERE retry_at <= now()
               LIMIT 10000 FOR NO KEY UPDATE SKIP LOCKED)"""
    )


def find_cached(database: Database, claim: PageClaim, cache_key: bytes) -> PageRecord | None:
    """The cache is the tenant's own clean pages, so it needs no eviction and dies with its jobs."""
    row = database.row(
        f"""SELECT agreement, {", ".join(_WITH_TEXT)} FROM pages
            WHERE tenant_id = :tenant AND cache_key = :key
              AND (SELECT stage IS DISTINCT FROM 'purge' FROM jobs WHERE id = job_id)
            ORDER BY finished_at DESC LIMIT 1""",
        tenant=claim.tenant_id,
        key=cache_key,
    )
    if row is None:
        return None
    return PageRecord(attempts=0, method="cache", cache_key=cache_key, **row._asdict())


def _move(
    database: Database, claim: PageClaim, statement: str, *, wake: bool = False, **values: Any
) -> bool:
    with database.session() as session:
        moved = move_pages(
            session, statement, job=claim.job_row, number=claim.number, fence=claim.fence, **values
        )
        # Claims come back empty while a suspect runs, so its end must start them again.
        if moved and (wake or claim.is_suspect):
            session.announce(Ticket(page_queue(moved[0].model)))
    return bool(moved)
