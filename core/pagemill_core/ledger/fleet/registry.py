"""The registered models, and the workers that serve them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from pagemill_core.postgres.database import Database, Row, as_record

WorkerState = Literal["waiting", "ready", "draining"]


@dataclass(frozen=True, slots=True)
class RegisteredModel:
    """What the API must know of a profile. It reads this here, as it cannot import profiles."""

    name: str
    description: str
    weights: str
    licence: str
    takes_prompt: bool
    context_size: int
    reads_pages: bool = True
    extracts: bool = False


@dataclass(frozen=True, slots=True)
class WorkerReport:
    id: str
    name: str
    model: str
    sidecar: str
    state: WorkerState
    slots: int
    in_flight: int
    pages_per_second: float


@dataclass(frozen=True, slots=True)
class WorkerAssignment:
    drain: bool
    place: int
    """Among the `sharers` of its sidecar, from 0."""
    sharers: int


def full_name(worker_id: str, host: str) -> str:
    """As a page names its worker. The host stays of use once the worker has gone."""
    return f"{worker_id}@{host}"


def register_models(database: Database, models: Iterable[RegisteredModel]) -> None:
    for model in models:
        database.rows(
            """INSERT INTO models (name, description, weights, licence, takes_prompt, context_size,
                                   reads_pages, extracts)
               VALUES (:name, :description, :weights, :licence, :takes_prompt, :context_size,
                       :reads_pages, :extracts)
               ON CONFLICT (name) DO UPDATE SET description = :description, weights = :weights,
                   licence = :licence, takes_prompt = :takes_prompt, context_size = :context_size,
                   reads_pages = :reads_pages, extracts = :extracts""",
            **asdict(model),
        )


def registered_models(database: Database) -> dict[str, RegisteredModel]:
    rows = sorted(database.rows("SELECT * FROM models"))
    return {row.name: as_record(RegisteredModel, row) for row in rows}


def report_worker(database: Database, report: WorkerReport) -> WorkerAssignment:
    row = database.one(
        """WITH me AS (
               INSERT INTO workers
                   (id, name, model, sidecar, state, slots, in_flight, pages_per_second)
               VALUES (:id, :name, :model, :sidecar, :state, :slots, :in_flight, :pages_per_second)
               ON CONFLICT (id) DO UPDATE SET state = :state, slots = :slots, last_seen_at = now(),
                   in_flight = :in_flight, pages_per_second = :pages_per_second
               RETURNING drain_requested
           )
           SELECT (SELECT drain_requested FROM me), count(*) FILTER (WHERE id < :id), count(*) + 1
           FROM workers WHERE sidecar = :sidecar AND id <> :id
             AND state <> 'draining' AND is_live(last_seen_at)""",
        **asdict(report),
    )
    return WorkerAssignment(*row)


def remove_worker(database: Database, worker_id: str) -> None:
    database.rows("DELETE FROM workers WHERE id = :id", id=worker_id)


def forget_lost_workers(database: Database) -> None:
    database.rows("DELETE FROM workers WHERE last_seen_at < now() - interval '10 min'")


def list_workers(database: Database) -> Sequence[Row]:
    return database.rows(
        """SELECT id, name, w.model,
                  CASE WHEN NOT is_live(w.last_seen_at) THEN 'lost'
                       WHEN state <> 'draining' AND fault IS NOT NULL THEN 'quarantined'
                       ELSE state END AS state,
                  slots, in_flight, pages_per_second, w.sidecar, started_at, w.last_seen_at,
                  fault || ': ' || detail AS reason
           FROM workers w LEFT JOIN servers s
               ON (s.model, s.sidecar) = (w.model, w.sidecar) AND quarantined_at IS NOT NULL
           ORDER BY w.model, name, started_at"""
    )


def request_drain(database: Database, worker_ids: Iterable[str]) -> None:
    database.rows(
        "UPDATE workers SET drain_requested = true WHERE id = ANY(:ids)", ids=list(worker_ids)
    )


def model_loads(database: Database) -> Sequence[Row]:
    """Each model with its workers and its unfinished pages. An extraction counts as one."""
    return database.rows(
        """WITH fallen_back AS (
               SELECT job_id, min(model) AS model, min(fallback_since) AS since,
                      count(*) FILTER (WHERE status = 'pending') AS pending,
                      count(*) FILTER (WHERE status = 'running') AS running
               FROM pages WHERE fallback_since IS NOT NULL AND finished_at IS NULL GROUP BY job_id
           )
           SELECT m.*, coalesce(workers, 0) AS workers, coalesce(slots, 0) AS slots,
                  coalesce(in_flight, 0) AS slots_in_use,
                  coalesce(waiting_pages, 0) AS waiting_pages,
                  coalesce(running_pages, 0) AS running_pages,
                  coalesce(extract(epoch FROM now() - waiting_since), 0)::float
                      AS oldest_waiting_seconds
           FROM models m
           LEFT JOIN (
               SELECT model, count(*) AS workers, sum(slots) AS slots, sum(in_flight) AS in_flight
               FROM workers WHERE is_live(last_seen_at) AND state = 'ready' GROUP BY model
           ) AS fleet ON fleet.model = m.name
           LEFT JOIN (
               SELECT page_model, sum(pending)::bigint AS waiting_pages,
                      sum(running)::bigint AS running_pages,
                      min(since) FILTER (WHERE pending > 0) AS waiting_since
               FROM (
                   SELECT page_model, pages_pending - coalesce(f.pending, 0) AS pending,
                          pages_running - coalesce(f.running, 0) AS running, stage_due_at AS since
                   FROM jobs LEFT JOIN fallen_back f ON f.job_id = id
                   WHERE stage = 'recognise' AND needs_model
                   UNION ALL
                   SELECT model, pending, running, since FROM fallen_back
                   UNION ALL
                   SELECT extraction_model, (lease_expires_at IS NULL)::int,
                          (lease_expires_at IS NOT NULL)::int, stage_due_at
                   FROM jobs WHERE stage = 'extract'
               ) AS parts GROUP BY page_model
           ) AS work ON work.page_model = m.name
           ORDER BY m.name"""
    )
