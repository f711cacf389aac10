"""Each model server's standing beside the others of its model, and its quarantine."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from pagemill_core.postgres.database import Database, Row, as_record

Fault = Literal["fails", "invents", "crawls"]

READINGS_COUNTED = 50
"""A server's counts fade, so as to describe about so many of its latest readings."""


@dataclass(frozen=True, slots=True)
class Server:
    model: str
    sidecar: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerReport:
    is_ready: bool
    request_seconds: float | None = None
    readings: int = 0
    """Since the last report, like `bad_readings`."""
    bad_readings: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """Its peers are the model's other servers that take pages."""

    as_of: datetime
    """By the database's clock."""
    fault: Fault | None = None
    """Why it is quarantined; None unless it is."""
    quarantined_seconds: float = 0
    quarantines: int = 0
    readings: float = 0
    failures: float = 0
    """Of pages that another server then read well, like `inventions`."""
    inventions: float = 0
    is_test_fair: bool = False
    """Whether any server of the model has read the test page rightly."""
    peers: int = 0
    peers_readings: float = 0
    peers_bad_readings: float = 0
    peers_request_seconds: float | None = None
    peers_test_seconds: float | None = None


_REPORT = """-- Records how a server does, and returns that beside how its peers do.
    WITH me AS (
        INSERT INTO servers AS s (model, sidecar) VALUES (:model, :sidecar)
        ON CONFLICT (model, sidecar) DO UPDATE SET last_seen_at = now(),
            ready_at = CASE WHEN :is_ready THEN now() ELSE s.ready_at END,
            request_seconds = coalesce(:request_seconds, s.request_seconds),
            (readings, bad_readings, failures, inventions) = (
                SELECT fade * (s.readings + :readings), fade * (s.bad_readings + :bad_readings),
                       fade * s.failures, fade * s.inventions
                FROM (SELECT :counted / greatest(s.readings + :readings, :counted) AS fade) AS f)
        RETURNING *
    ), peers AS (
        SELECT count(*) AS peers, coalesce(sum(readings), 0) AS peers_readings,
            coalesce(sum(bad_readings), 0) AS peers_bad_readings,
            percentile_disc(0.5) WITHIN GROUP (ORDER BY request_seconds DESC)
                AS peers_request_seconds,
            percentile_disc(0.5) WITHIN GROUP (ORDER BY test_seconds) AS peers_test_seconds
        FROM servers WHERE model = :model AND sidecar <> :sidecar
          AND quarantined_at IS NULL AND is_live(ready_at)
    )
    SELECT now() AS as_of, CASE WHEN quarantined_at IS NOT NULL THEN fault END AS fault,
        coalesce(extract(epoch FROM now() - quarantined_at), 0)::float AS quarantined_seconds,
        quarantines, readings, failures, inventions, peers.*,
        EXISTS (SELECT FROM servers WHERE model = :model AND test_seconds > 0) AS is_test_fair
    FROM me, peers"""

_QUARANTINE = """-- Takes a server out of service, unless it is out already.
    UPDATE servers SET quarantined_at = now(), fault = :fault, detail = :detail,
        quarantines = CASE WHEN returned_at > now() - interval '1 h' THEN quarantines + 1 ELSE 1 END
    WHERE model = :model AND sidecar = :sidecar AND quarantined_at IS NULL RETURNING sidecar"""

_RELEASE = """-- Returns a server to service, with a clean record.
    UPDATE servers SET quarantined_at = NULL, returned_at = now(), request_seconds = NULL,
        readings = 0, bad_readings = 0, failures = 0, inventions = 0
    WHERE model = :model AND sidecar = :sidecar AND quarantined_at IS NOT NULL"""

_VOUCH = """-- Forgets a server's readings up to a time at which it is known to have been good.
    DELETE FROM recent_readings r USING servers s
    WHERE (s.model, s.sidecar) = (:model, :sidecar) AND (r.model, r.sidecar) = (:model, :sidecar)
      AND r.read_at > distrusted_until(s) AND r.read_at <= :until"""

_FORGET = """-- Forgets readings that no test has followed, and servers that have long been gone.
    WITH gone AS (
        DELETE FROM servers WHERE last_seen_at < now() - interval '7 days' RETURNING model, sidecar
    )
    DELETE FROM recent_readings WHERE ctid = ANY(ARRAY(
        SELECT old.ctid FROM servers s, LATERAL (
            SELECT ctid FROM recent_readings WHERE (model, sidecar) = (s.model, s.sidecar)
              AND read_at > distrusted_until(s) AND read_at < now() - interval '1 h'
            ORDER BY read_at LIMIT 10000) AS old
        UNION ALL
        SELECT left_over.ctid FROM gone, LATERAL (
            SELECT ctid FROM recent_readings WHERE (model, sidecar) = (gone.model, gone.sidecar)
            ORDER BY read_at) AS left_over))"""


def report_server(database: Database, server: Server, report: ServerReport) -> Standing:
    values = asdict(server) | asdict(report)
    return as_record(Standing, database.one(_REPORT, counted=READINGS_COUNTED, **values))


def has_peer(database: Database, server: Server) -> bool:
    row = database.row(
        """SELECT 1 FROM workers WHERE model = :model AND sidecar <> :sidecar
             AND state = 'ready' AND is_live(last_seen_at) LIMIT 1""",
        **asdict(server),
    )
    return row is not None


def overrule(database: Database, server: Server, *, has_invented: bool) -> None:
    """Another server has read well a page on which this one failed, or was contradicted."""
    database.rows(
        """UPDATE servers SET failures = failures + 1 - :invented,
                              inventions = inventions + :invented
           WHERE model = :model AND sidecar = :sidecar""",
        invented=int(has_invented),
        **asdict(server),
    )


def record_test(database: Database, server: Server, seconds: float) -> None:
    database.rows(
        "UPDATE servers SET test_seconds = :seconds WHERE model = :model AND sidecar = :sidecar",
        seconds=seconds,
        **asdict(server),
    )


def vouch_for(database: Database, server: Server, until: datetime) -> None:
    database.rows(_VOUCH, until=until, **asdict(server))


def quarantine(database: Database, server: Server, fault: Fault, detail: str) -> bool:
    return database.row(_QUARANTINE, fault=fault, detail=detail, **asdict(server)) is not None


def release(database: Database, server: Server) -> None:
    database.rows(_RELEASE, **asdict(server))


def quarantined_servers(database: Database) -> Sequence[Row]:
    """Of those that still have a worker."""
    return database.rows(
        """SELECT model, sidecar, fault, detail FROM servers
           WHERE quarantined_at IS NOT NULL AND is_live(last_seen_at) ORDER BY model, sidecar"""
    )


def forget_old_readings(database: Database) -> None:
    database.rows(_FORGET)
