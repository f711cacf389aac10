"""One round of the sweeper: frees what the dead held, and replaces lost wake-ups."""

from dataclasses import dataclass
from typing import get_args

from pagemill_core.broker.messages import (
    BATCH_QUEUE,
    NATIVE_QUEUE,
    PREVIEW_QUEUE,
    WEBHOOK_QUEUE,
    TopUp,
    stage_queue,
)
from pagemill_core.ledger.batches import batch_controls
from pagemill_core.ledger.fleet import recalls, registry, servers
from pagemill_core.ledger.jobs import deletion, extractions, stages, withdrawals
from pagemill_core.ledger.pages import fallbacks, leases, tickets
from pagemill_core.ledger.tenants import operator_actions, tallies, upload_tokens
from pagemill_core.ledger.webhooks import outbox
from pagemill_core.postgres.database import Database

_LOCK = 0x7061_6765_6D69_6C6C  # "pagemill"

_LEVELS = """-- The work that is due for each of the coordinators' queues, up to 16 tickets.
    SELECT queue, count(*) FROM (
        SELECT queue
        FROM unnest(CAST(:stages AS text[]), CAST(:queues AS text[])) AS s (name, queue),
            -- The order holds it to the index. A scan would read every job for an idle stage.
            LATERAL (SELECT FROM jobs WHERE stage = name AND stage_due_at <= now()
                       AND lease_expires_at IS NULL
                     ORDER BY priority, stage_due_at LIMIT 16) AS waiting
        UNION ALL (SELECT :webhooks FROM webhooks
                   WHERE due_at <= now() AND lease_expires_at IS NULL LIMIT 16)
        UNION ALL (SELECT :batches FROM batches WHERE due_at <= now() LIMIT 16)
        UNION ALL (SELECT :previews FROM previews WHERE due_at <= now() LIMIT 16)
        UNION ALL (SELECT :native FROM pages
                   WHERE is_native AND status = 'pending' AND retry_at IS NULL
                   ORDER BY priority, job_size, job_id, number LIMIT 16)
    ) AS due GROUP BY queue"""


@dataclass(frozen=True, slots=True)
class Expired:
    pages: int = 0
    stages: int = 0
    webhooks: int = 0


def sweep(
    database: Database,
    *,
    lease_seconds: float,
    retention_days: float | None = None,
    is_owner: bool = True,
    tidies: bool = True,
) -> Expired:
    """Does nothing while another coordinator is sweeping. Only the bucket's owner expires jobs."""
    with database.transaction() as turn:
        if not turn.one("SELECT pg_try_advisory_xact_lock(:key) AS won", key=_LOCK).won:
            return Expired()
        # The transaction only holds the turn; each step commits by itself on another connection.
        expired = Expired()
        if _record_sweep(database, lease_seconds, retention_days):
            expired = Expired(
                leases.expire_leases(database),
                stages.expire_leases(database),
                outbox.expire_leases(database),
            )
        leases.release_backed_off(database)
        withdrawals.end_unserved_healings(database)
        fallbacks.end_unserved_fallbacks(database)
        if is_owner:
            deletion.delete_expired_jobs(database)
            batch_controls.delete_expired_batches(database)
        if tidies:
            _tidy(database)
        operator_actions.log_operator_actions(database)
        tickets.top_up_page_queues(database)
        extractions.top_up_extraction_queues(database)
        _top_up_coordinator_queues(database)
    # It may be slow, and needs no turn.
    recalls.recall_readings(database)
    return expired


def _tidy(database: Database) -> None:
    """This only keeps the ledger small, so most rounds can leave it out."""
    registry.forget_lost_workers(database)
    servers.forget_old_readings(database)
    tallies.fold_tallies(database)
    upload_tokens.forget_expired_tokens(database)


def _record_sweep(database: Database, lease_seconds: float, retention_days: float | None) -> bool:
    """Returns whether leases may expire: nobody could renew in an outage, so all get one after."""
    row = database.one(
        """UPDATE deployment SET swept_at = now(), retention_days = :days, steady_since = greatest(
               steady_since, pg_postmaster_start_time(),
               CASE WHEN swept_at < now() - make_interval(secs => :gap) THEN now() END)
           RETURNING steady_since <= now() - make_interval(secs => :lease) AS is_steady""",
        gap=max(lease_seconds / 2, 3),
        lease=lease_seconds,
        days=retention_days,
    )
    return bool(row.is_steady)


def _top_up_coordinator_queues(database: Database) -> None:
    names = list(get_args(stages.Stage))
    others = {
        "webhooks": WEBHOOK_QUEUE,
        "batches": BATCH_QUEUE,
        "previews": PREVIEW_QUEUE,
        "native": NATIVE_QUEUE,
    }
    with database.session() as session:
        levels = session.rows(_LEVELS, stages=names, queues=[*map(stage_queue, names)], **others)
        for queue, level in levels:
            session.announce(TopUp(queue, level))
