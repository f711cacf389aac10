"""Which page comes next.

A worker visits the tenants in rotation. On one lap it takes each tenant's oldest page and on the
next a page of its smallest job, priority first both times. So an invoice overtakes a book, and
the book still gets half of its tenant's turns. A tenant at its limit on running pages misses its
turn, at the cost of one statement however many pages it has waiting.

A page that has just gone badly on a server is left to the others. That server takes it only when
it would otherwise stand idle while they are all busy.
"""

import queue
from dataclasses import dataclass, field

from psycopg.errors import UniqueViolation

from pagemill_core.broker.messages import Ticket, page_queue
from pagemill_core.document.parts import Place
from pagemill_core.ledger.fleet.servers import Server
from pagemill_core.ledger.pages.page_moves import announce_move
from pagemill_core.ledger.pages.rereading import Rereading, fallback_options
from pagemill_core.ledger.pages.winding_down import cancel_some_pages
from pagemill_core.page_options import PageOptions
from pagemill_core.postgres.database import Database, Row, Session, as_record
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
    server: Server
    failed_on: str | None
    """The sidecar on which its last attempt went badly."""
    rereading: Rereading | None
    place: Place
    is_limited: bool
    """Its tenant has a limit on running pages."""
    may_send_webhook: bool
    """Its job has one, and may end with this page."""


ROTATIONS = 3
"""So many claims of one worker can be on their way at once."""

# Each branch spells out the condition of its partial index, and so does `here`.
_CLAIM = """-- Takes a page of the tenant that follows `after` on this lap, or begins the next lap.
    WITH here AS (
        -- A page is a suspect after two interruptions, and on trial after a strike.
        SELECT count(*) > 0 AS has_suspect, coalesce(bool_or(strikes > 0), false) AS on_trial
        FROM pages WHERE sidecar = :sidecar AND status = 'running' AND interruptions >= 2
    ), oldest AS (
        SELECT job_id, number, tenant_id FROM pages
        WHERE :lap = 0 AND tenant_id > :after
          AND model = :model AND status = 'pending' AND retry_at IS NULL AND number > 0
          AND NOT is_native AND NOT (interruptions >= 2 AND (SELECT has_suspect FROM here))
          AND (failed_on = :sidecar AND avoid_until > now()) IS NOT TRUE
        ORDER BY tenant_id, priority, job_id, number LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), smallest AS (
        SELECT job_id, number, tenant_id FROM pages
        WHERE tenant_id > CASE WHEN :lap = 1 THEN :after ELSE 0 END
          AND model = :model AND status = 'pending' AND retry_at IS NULL AND job_size > 0
          AND NOT is_native AND NOT (interruptions >= 2 AND (SELECT has_suspect FROM here))
          AND (failed_on = :sidecar AND avoid_until > now()) IS NOT TRUE
        ORDER BY tenant_id, priority, job_size, job_id, number LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), oldest_of_next_lap AS (
        SELECT job_id, number, tenant_id FROM pages
        WHERE :lap = 1
          AND model = :model AND status = 'pending' AND retry_at IS NULL AND number > 0
          AND NOT is_native AND NOT (interruptions >= 2 AND (SELECT has_suspect FROM here))
          AND (failed_on = :sidecar AND avoid_until > now()) IS NOT TRUE
        ORDER BY tenant_id, priority, job_id, number LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), avoided AS (
        SELECT job_id, number, tenant_id FROM pages p
        WHERE model = :model AND status = 'pending' AND retry_at IS NULL AND number > 0
          AND NOT is_native AND NOT (interruptions >= 2 AND (SELECT has_suspect FROM here))
          AND failed_on = :sidecar AND NOT EXISTS (
              SELECT FROM workers WHERE model = :model AND sidecar <> :sidecar
                AND state = 'ready' AND is_live(last_seen_at)
                AND (in_flight < slots OR p.rereading->>'step' = 'elsewhere') OFFSET 0)
        ORDER BY tenant_id, priority, job_id, number LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ), chosen AS MATERIALIZED (
        SELECT * FROM (TABLE oldest UNION ALL TABLE smallest UNION ALL TABLE oldest_of_next_lap
                       UNION ALL TABLE avoided)
        AS laps WHERE NOT (SELECT on_trial FROM here) AND NOT EXISTS (
            -- The worker may not have heard of it yet.
            SELECT FROM servers WHERE (model, sidecar) = (:model, :sidecar)
              AND quarantined_at IS NOT NULL)
        LIMIT 1
    ), moved AS (
        UPDATE pages p SET status = 'running', fence = fence + 1, worker = :worker,
            sidecar = :sidecar, lease_expires_at = now() + make_interval(secs => :lease)
        WHERE (job_id, number) = (
            SELECT job_id, number FROM chosen WHERE may_run_another(tenant_id))
        RETURNING p
    )"""

CLAIMED = """
    SELECT (p).number, (p).fence, (p).attempts, (p).strikes, (p).interruptions >= 2 AS is_suspect,
           (p).failed_on, (p).model, (p).member,
           CASE WHEN (p).earlier IS NOT NULL THEN (p).rereading END AS rereading,
           j.use_cache AND (p).revision = 1 AS may_use_cache, j.id AS job_row, j.public_id,
           j.tenant_id, j.status, j.stage, j.revision, j.source_key, j.source_digest,
           j.source_bytes, j.media_type, j.password AS sealed_password, j.page_options,
           j.trace_parent, j.webhook_url IS NOT NULL AND j.pages_total = 1 AS may_send_webhook,
           (SELECT max_running_pages IS NOT NULL FROM tenants WHERE id = j.tenant_id) AS is_limited
    FROM moved, record_page_moves(ARRAY(TABLE moved), 'pending') AS j"""
"""How a claim ends, after its pages have `moved`."""

# Without its indentation, since psycopg parses a statement of over 4 kB anew at each run.
_TURN = f"""{_CLAIM}
    SELECT claimed.*, chosen.tenant_id AS turn_of, (
        SELECT number FROM pages
        WHERE model = :model AND status = 'pending' AND retry_at IS NULL AND number > 0
          AND NOT is_native AND (job_id, number) <> (chosen.job_id, chosen.number)
        ORDER BY tenant_id, priority, job_id, number LIMIT 1) IS NULL AS is_last
    FROM chosen LEFT JOIN ({CLAIMED}) claimed ON true
""".replace("    ", "")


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
        self._server = Server(model, sidecar)
        self._values = {
            "model": model,
            "worker": worker,
            "sidecar": sidecar,
            "lease": lease_seconds,
        }
        self.has_taken_all = False
        """As of the latest page that it won. Any page that has come since brings a ticket."""
        self._rotations: queue.LifoQueue[_Rotation] = queue.LifoQueue()
        for _ in range(ROTATIONS):
            self._rotations.put(_Rotation())

    def claim(self, *, spends_ticket: bool = True) -> PageClaim | None:
        """A ticket that wins a page is replaced if more wait, so that a free slot finds one."""
        rotation = self._rotations.get()
        try:
            with self._database.session() as session:
                while row := self._take_turn(session, rotation):
                    if row.status != "cancelled":
                        self.has_taken_all = row.is_last
                        if spends_ticket and not row.is_last:
                            session.announce(Ticket(page_queue(self._server.model)))
                        return page_claim(row, self._server)
                    cancel_some_pages(session, row.job_row, row.revision)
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
        passed_over: set[int] = set()
        while turn := self._try_turn(session, rotation):
            rotation.move_to(turn.turn_of)
            if turn.public_id:
                announce_move(session, [turn])
                return turn
            if turn.turn_of in passed_over:
                break
            passed_over.add(turn.turn_of)
        return None

    def _try_turn(self, session: Session, rotation: _Rotation) -> Row | None:
        values = {"lap": rotation.lap, "after": rotation.last_tenant, **self._values}
        try:
            return session.row(_TURN, **values)
        except UniqueViolation:
            # Another claim gave the sidecar a suspect in the same instant; now we can see it.
            return session.row(_TURN, **values)


def page_claim(row: Row, server: Server) -> PageClaim:
    options = PageOptions.model_validate(row.page_options)
    rereading = Rereading.model_validate(row.rereading) if row.rereading else None
    return as_record(
        PageClaim,
        row,
        job_id=row.public_id,
        source=StoredSource.from_row(row),
        options=fallback_options(options)
        if rereading and rereading.step == "fallback"
        else options,
        server=server,
        rereading=rereading,
        place=Place.of(row.member),
    )
