"""One round of the sweeper: frees what the dead held, and replaces lost wake-ups."""

from dataclasses import dataclass
from typing import get_args

from pagemill_core.broker.messages import (
    BATCH_QUEUE,
    PREVIEW_QUEUE,
    WEBHOOK_QUEUE,
    TopUp,
    stage_queue,
)
from pagemill_core.ledger.batches import batch_controls, batch_steps
from pagemill_core.ledger.fleet import registry
from pagemill_core.ledger.jobs import deletion, stages, withdrawals
from pagemill_core.ledger.pages import previews, transitions
from pagemill_core.ledger.tenants import tallies
from pagemill_core.ledger.webhooks import outbox
from pagemill_core.postgres.database import Database

_LOCK = 0x7061_6765_6D69_6C6C  # "pagemill"
_TICKETS_PER_QUEUE = 16


@dataclass(frozen=True, slots=True)
class Expired:
    pages: int = 0
    stages: int = 0
    webhooks: int = 0


def sweep(database: Database, *, lease_seconds: float, is_owner: bool = True) -> Expired:
    """Does nothing while another coordinator is sweeping. Only the bucket's owner expires jobs."""
    with database.transaction() as turn:
        if not turn.one("SELECT pg_try_advisory_xact_lock(:key) AS won", key=_LOCK).won:
            return Expired()
        # The transaction only holds the turn; each step commits by itself on another connection.
        expired = Expired()
        if _has_been_steady(database, lease_seconds):
            expired = Expired(
                transitions.expire_leases(database),
                stages.expire_leases(database),
                outbox.expire_leases(database),
            )
        transitions.release_backed_off(database)
        withdrawals.end_unserved_healings(database)
        if is_owner:
            deletion.condemn_expired_jobs(database)
            batch_controls.condemn_expired_batches(database)
        registry.forget_lost_workers(database)
        tallies.fold_tallies(database)
        registry.top_up_page_queues(database)
        _top_up_coordinator_queues(database)
    return expired


def _has_been_steady(database: Database, lease_seconds: float) -> bool:
    """Nobody could renew during a database outage, so everybody gets one lease after it."""
    row = database.one(
        """UPDATE deployment SET swept_at = now(), steady_since = greatest(
               steady_since, pg_postmaster_start_time(),
               CASE WHEN swept_at < now() - make_interval(secs => :gap) THEN now() END)
           RETURNING steady_since <= now() - make_interval(secs => :lease) AS is_steady""",
        gap=max(lease_seconds / 2, 3),
        lease=lease_seconds,
    )
    return bool(row.is_steady)


def _top_up_coordinator_queues(database: Database) -> None:
    levels = {
        stage_queue(stage): stages.count_due(database, stage, at_most=_TICKETS_PER_QUEUE)
        for stage in get_args(stages.Stage)
    }
    levels[WEBHOOK_QUEUE] = outbox.count_due(database, at_most=_TICKETS_PER_QUEUE)
    levels[BATCH_QUEUE] = batch_steps.count_due(database, at_most=_TICKETS_PER_QUEUE)
    levels[PREVIEW_QUEUE] = previews.count_due(database, at_most=_TICKETS_PER_QUEUE)
    with database.session() as session:
        for queue, level in levels.items():
            if level:
                session.announce(TopUp(queue, level))
