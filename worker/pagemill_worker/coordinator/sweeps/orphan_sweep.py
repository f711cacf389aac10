"""Removing what crashes and retries leave in the bucket, one listing at a time."""

import structlog

from pagemill_core.ledger import orphans
from pagemill_core.services import Services
from pagemill_core.storage.errors import StorageRefused
from pagemill_core.storage.object_keys import JOBS

log = structlog.get_logger()


def sweep_orphans(services: Services) -> None:
    """The place in the listing is kept in the ledger, so any coordinator goes on from there."""
    database, storage, settings = services.database, services.storage, services.settings
    cursor = orphans.take_orphan_sweep(database, lease_seconds=settings.lease_seconds)
    if cursor is None:
        return
    cutoff = orphans.orphan_cutoff(database, grace_seconds=settings.orphan_grace_seconds)
    if cutoff is None:
        orphans.record_orphan_sweep(database, cursor="", next_in=settings.orphan_grace_seconds)
        return
    if listing := storage.list(JOBS, after=cursor):
        old = [key for key, written_at in listing if written_at < cutoff]
        if unowned := orphans.orphans_among(database, old):
            storage.delete(unowned)
            log.info("orphans removed", objects=len(unowned))
        orphans.record_orphan_sweep(database, cursor=listing[-1][0], next_in=0)
        return
    try:
        if aborted := storage.abort_uploads(begun_before=cutoff):
            log.info("abandoned uploads aborted", uploads=aborted)
    except StorageRefused as refused:
        # These calls take permissions of their own. Objects are swept without them too.
        log.warning("abandoned uploads cannot be aborted", reason=refused.reason)
    orphans.record_orphan_sweep(database, cursor="", next_in=settings.orphan_grace_seconds)
