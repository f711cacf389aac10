"""The limit on a tenant's waiting pages, kept where pages come to be: in splits and retries.

A document's pages are known only after it was accepted. If they do not fit, its job is held before
the split. A tenant's row in `waiting_bounds` is locked after any batch or unfinished job.
"""

from dataclasses import dataclass

from pagemill_core.broker.messages import TopUp, stage_queue
from pagemill_core.errors import RateLimited
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.resources import Reason

_WAITING_WORK = """-- A tenant's unfinished jobs, their waiting pages, and those held in batches.
    SELECT count(*) AS jobs,
           coalesce(sum(CASE WHEN pages_total IS NOT NULL THEN pages_pending
                             WHEN r.is_held AND batch_id IS NOT NULL THEN 0
                             ELSE coalesce(r.pages, 1) END), 0) AS pages,
           coalesce(sum(r.pages) FILTER (WHERE r.is_held AND batch_id IS NOT NULL), 0)
               AS held_in_batches
    FROM jobs j LEFT JOIN page_reservations r ON r.job_id = j.id AND j.stage = 'split'
    WHERE j.tenant_id = :tenant AND j.finished_at IS NULL"""

_ADMITTED_PAGES = """-- The pages that a tenant's other jobs have waiting or reserved.
    SELECT coalesce(sum(pages), 0), coalesce(sum(pages) FILTER (WHERE batch_id IS NOT NULL), 0)
    FROM (SELECT batch_id, CASE WHEN NOT r.is_held THEN r.pages ELSE pages_pending END AS pages
          FROM jobs j LEFT JOIN page_reservations r ON r.job_id = j.id AND j.stage = 'split'
          WHERE j.tenant_id = :tenant AND j.finished_at IS NULL AND j.id <> :except_job) AS waiting
"""

_HELD_JOBS = """-- Locks the first of a tenant's jobs that are held before their split.
    SELECT j.id, r.pages, batch_id IS NOT NULL AS is_in_batch
    FROM jobs j JOIN page_reservations r ON r.job_id = j.id AND j.stage = 'split'
    WHERE j.tenant_id = :tenant AND j.finished_at IS NULL AND r.is_held AND lease_expires_at IS NULL
    ORDER BY priority, j.id LIMIT 500 FOR NO KEY UPDATE OF j SKIP LOCKED"""

_RELEASE = """-- Reserves the pages of held jobs, and makes their splits due.
    WITH reserved AS (
        UPDATE page_reservations SET is_held = false WHERE job_id = ANY(:ids)
    )
    UPDATE jobs SET stage_due_at = now(), setback = NULL WHERE id = ANY(:ids)"""

_TENANTS_HELD = """-- Drops spent reservations, and returns the tenants that have held jobs.
    WITH spent AS (
        DELETE FROM page_reservations WHERE job_id IN (
            SELECT job_id FROM page_reservations
            WHERE (SELECT stage FROM jobs WHERE id = job_id) IS DISTINCT FROM 'split'
            FOR UPDATE SKIP LOCKED)
    )
    SELECT id, max_waiting_pages FROM tenants WHERE id IN (
        SELECT (SELECT tenant_id FROM jobs WHERE id = job_id) FROM page_reservations WHERE is_held)
"""


def held_back(what: str) -> Reason:
    return Reason(
        code="waiting_limit",
        detail=f"{what} would take you past the limit on waiting pages. "
        "It goes on by itself when enough of your other pages are read or cancelled.",
    )


def share_of_batches(limit: int) -> int:
    """The rest is left for the jobs that the tenant submits one by one."""
    return (limit + 1) // 2


def waiting_work(database: Database, tenant_id: int) -> Row:
    """Unfinished `jobs` and their waiting `pages`, of which a document not yet counted is one.

    What batches have held back is apart, in `held_in_batches`: it must not shut single jobs out.
    """
    return database.one(_WAITING_WORK, tenant=tenant_id)


def reserve_pages(database: Database, job_row: int, fence: int, pages: int, *, limit: int) -> bool:
    """For a split near the limit. False if the job is to be held, or is no longer the caller's."""
    with database.transaction() as session:
        job = session.row(
            """SELECT id, tenant_id, batch_id IS NOT NULL AS is_in_batch FROM jobs
               WHERE id = :id AND fence = :fence FOR NO KEY UPDATE""",
            id=job_row,
            fence=fence,
        )
        if job is None:
            return False
        fits = take_room(session, job, pages, limit=limit, is_in_batch=job.is_in_batch)
        session.rows(
            """INSERT INTO page_reservations (job_id, pages, is_held) VALUES (:id, :pages, :is_held)
               ON CONFLICT (job_id) DO UPDATE SET pages = :pages, is_held = :is_held""",
            id=job_row,
            pages=pages,
            is_held=not fits,
        )
    return fits


def require_room(session: Session, job_row: int, *, limit: int) -> None:
    """In the transaction of a retry, once the job's pages are pending again."""
    job = session.one("SELECT id, tenant_id, pages_pending FROM jobs WHERE id = :id", id=job_row)
    if not take_room(session, job, job.pages_pending, limit=limit, is_in_batch=False):
        raise RateLimited(
            f"These {job.pages_pending:,} pages would take you past the limit of {limit:,} waiting "
            "pages. Retry fewer, or retry again when some are done."
        )


def take_room(session: Session, job: Row, pages: int, *, limit: int, is_in_batch: bool) -> bool:
    """In the transaction that lets the pages in. Far from the limit, nothing is added up."""
    if not pages or session.row(
        """UPDATE waiting_bounds SET pages = pages + :pages
           WHERE tenant_id = :tenant AND pages + :pages <= :most RETURNING pages""",
        tenant=job.tenant_id,
        pages=pages,
        most=share_of_batches(limit) if is_in_batch else limit,
    ):
        return True
    room = _lock_room(session, job.tenant_id, limit, except_job=job.id)
    fits = room.take(pages, is_in_batch=is_in_batch)
    _record(session, job.tenant_id, room)
    return fits


def release_held_jobs(database: Database, *, limit: int) -> None:
    """Reserves the pages of the held jobs that now fit, and makes their splits due.

    `limit` is for the tenants that have none of their own.
    """
    for tenant in database.rows(_TENANTS_HELD):
        with database.transaction() as session:
            _release(session, tenant.id, tenant.max_waiting_pages or limit)


def _release(session: Session, tenant_id: int, limit: int) -> None:
    held = session.rows(_HELD_JOBS, tenant=tenant_id)
    room = _lock_room(session, tenant_id, limit)
    released = [job.id for job in held if room.take(job.pages, is_in_batch=job.is_in_batch)]
    _record(session, tenant_id, room)
    if released:
        session.rows(_RELEASE, ids=released)
        session.announce(TopUp(stage_queue("split"), min(len(released), 16)))


@dataclass(slots=True)
class _Room:
    limit: int
    pages: int
    pages_in_batches: int

    def take(self, pages: int, *, is_in_batch: bool) -> bool:
        """A job that is larger than the limit gets its turn alone."""
        if self.pages and self.pages + pages > self.limit:
            return False
        if is_in_batch:
            taken = self.pages_in_batches
            if taken and taken + pages > share_of_batches(self.limit):
                return False
            self.pages_in_batches += pages
        self.pages += pages
        return True


def _lock_room(session: Session, tenant_id: int, limit: int, *, except_job: int = 0) -> _Room:
    session.rows(
        """INSERT INTO waiting_bounds (tenant_id) VALUES (:tenant)
           ON CONFLICT (tenant_id) DO UPDATE SET pages = 0""",
        tenant=tenant_id,
    )
    # A statement of its own, to see all that was let in while it waited for the lock.
    return _Room(limit, *session.one(_ADMITTED_PAGES, tenant=tenant_id, except_job=except_job))


def _record(session: Session, tenant_id: int, room: _Room) -> None:
    session.rows(
        "UPDATE waiting_bounds SET pages = :pages WHERE tenant_id = :tenant",
        tenant=tenant_id,
        pages=room.pages,
    )
