"""Which page comes next.

A worker visits the tenants in rotation. On one lap it takes each tenant's oldest page and on the
next a page of its smallest job, priority first both times. So an invoice overtakes a book, and
the book still gets half of its tenant's turns.
"""

import queue
from dataclasses import dataclass, field

from psycopg.errors import UniqueViolation

from pagemill_core.broker.messages import Ticket, page_queue
from pagemill_core.ledger.pages.page_moves import move_pages, page_move
from pagemill_core.ledger.pages.winding_down import cancel_some_pages
from pagemill_core.ledger.schema.pages import CLAIMABLE_OLDEST, CLAIMABLE_SMALLEST, SUSPECT
from pagemill_core.page_options import PageOptions
from pagemill_core.postgres.database import Database, Row, Session
from pagemill_core.storage.sources import StoredSource


@dataclass(frozen=True, slots=True)
class PageClaim:
    job_row: int
    job_id: str
    number: int
    fence: int
    revision: int
    tenant_id: int
    source: StoredSource
    sealed_password: bytes | None = field(repr=False)
    options: PageOptions
    may_use_cache: bool
    attempts: int
    is_suspect: bool
    strikes: int
    """Crashes of the sidecar under this page while it was a suspect."""
    trace_parent: str | None


_OLDEST = (CLAIMABLE_OLDEST, "priority, job_id, number")
_SMALLEST = (CLAIMABLE_SMALLEST, "priority, job_size, job_id, number")
ROTATIONS = 3
"""So many claims of one worker can be on their way at once."""


def _claim(this_lap: tuple[str, str], next_lap: tuple[str, str]) -> str:
    def first(lap: tuple[str, str], tenants: str) -> str:
        claimable, order = lap
        return f"""
        SELECT * FROM (
            SELECT job_id, number FROM pages
            WHERE model = :model AND {tenants} AND {claimable}
              AND NOT ({SUSPECT} AND (SELECT has_suspect FROM here))
            ORDER BY tenant_id, {order} LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        ) AS first"""

    return page_move(
        was="pending",
        chosen=f"""
        WITH here AS (
            SELECT count(*) > 0 AS has_suspect, coalesce(bool_or(strikes > 0), false) AS on_trial
            FROM pages WHERE sidecar = :sidecar AND status = 'running' AND {SUSPECT}
        )
        SELECT * FROM (
            {first(this_lap, "tenant_id > :after")} UNION ALL {first(next_lap, "true")}
        ) AS laps WHERE NOT (SELECT on_trial FROM here) LIMIT 1""",
        change="""status = 'running', fence = p.fence + 1, worker = :worker, sidecar = :sidecar,
                  lease_expires_at = now() + make_interval(secs => :lease)""",
        returning=f""", m.job_id, m.number, m.fence, m.tenant_id, m.attempts, m.strikes,
            m.{SUSPECT} AS is_suspect, j.use_cache AND m.revision = 1 AS may_use_cache,
            j.status AS job_status, j.revision, j.source_key, j.source_digest, j.source_bytes,
            j.media_type, j.password, j.page_options, j.trace_parent""",
    )


_CLAIMS = (_claim(_OLDEST, _SMALLEST), _claim(_SMALLEST, _OLDEST))


@dataclass(slots=True)
class _Rotation:
    """A place among the tenants. It serves one claim at a time, since each one moves it."""

    lap: int = 0
    last_tenant: int = 0

    def move_to(self, tenant: int) -> None:
        if tenant <= self.last_tenant:
            self.lap = 1 - self.lap
        self.last_tenant = tenant


class Claimant:
    """One worker's claims. Each of its rotations is fair by itself, as each worker is."""

    def __init__(
        self, database: Database, *, model: str, worker: str, sidecar: str, lease_seconds: float
    ) -> None:
        self._database = database
        self._model = model
        self._values = {"model": model, "worker": worker, "sidecar": sidecar}
        self._lease_seconds = lease_seconds
        self._rotations: queue.LifoQueue[_Rotation] = queue.LifoQueue()
        for _ in range(ROTATIONS):
            self._rotations.put(_Rotation())

    def claim(self) -> PageClaim | None:
        rotation = self._rotations.get()
        try:
            with self._database.session() as session:
                while row := self._take_turn(session, rotation):
                    if row.job_status != "cancelled":
                        session.announce(Ticket(page_queue(self._model)))
                        return _page_claim(row)
                    cancel_some_pages(session, row.job_id, row.revision)
            return None
        finally:
            self._rotations.put(rotation)

    def has_sidecar_alone(self) -> bool:
        """A page with a strike waits for this, so that the next crash can only be its own."""
        company = self._database.row(
            """SELECT 1 FROM pages
               WHERE sidecar = :sidecar AND lease_expires_at IS NOT NULL AND strikes = 0 LIMIT 1""",
            **self._values,
        )
        return company is None

    def _take_turn(self, session: Session, rotation: _Rotation) -> Row | None:
        statement = _CLAIMS[rotation.lap]
        values = {"after": rotation.last_tenant, "lease": self._lease_seconds, **self._values}
        try:
            moved = move_pages(session, statement, **values)
        except UniqueViolation:
            # Another claim gave the sidecar a suspect in the same instant; now we can see it.
            moved = move_pages(session, statement, **values)
        if not moved:
            return None
        rotation.move_to(moved[0].tenant_id)
        return moved[0]


def _page_claim(row: Row) -> PageClaim:
    return PageClaim(
        job_row=row.job_id,
        job_id=row.public_id,
        number=row.number,
        fence=row.fence,
        revision=row.revision,
        tenant_id=row.tenant_id,
        source=StoredSource.from_row(row),
        sealed_password=row.password,
        options=PageOptions.model_validate(row.page_options),
        may_use_cache=row.may_use_cache,
        attempts=row.attempts,
        is_suspect=row.is_suspect,
        strikes=row.strikes,
        trace_parent=row.trace_parent,
    )
