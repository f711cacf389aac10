"""Removing files that have expired, and the objects of uploads that were never recorded."""

import time

import structlog

from pagemill_core.ledger.orphans import orphan_cutoff
from pagemill_core.ledger.tenants import files
from pagemill_core.services import Services

log = structlog.get_logger()


class FileSweep:
    """Every coordinator runs its own: each step is safe to repeat, and takes one listing."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._listed_up_to = ""
        self._listing_due_at = time.monotonic()

    def step(self) -> None:
        database = self._services.database
        if expired := files.expired_files(database):
            files.purge_files(database, self._services.storage, expired)
            log.info("expired files removed", files=len(expired))
        if time.monotonic() >= self._listing_due_at:
            self._remove_orphans()

    def _remove_orphans(self) -> None:
        database, storage = self._services.database, self._services.storage
        grace_seconds = self._services.settings.orphan_grace_seconds
        cutoff = orphan_cutoff(database, grace_seconds=grace_seconds)
        if not cutoff or not (listing := storage.list(files.FILES, after=self._listed_up_to)):
            self._listed_up_to, self._listing_due_at = "", time.monotonic() + grace_seconds
            return
        old = [key for key, written_at in listing if written_at < cutoff]
        if unowned := files.orphans_among(database, old):
            storage.delete(unowned)
            log.info("orphans removed", objects=len(unowned))
        self._listed_up_to = listing[-1][0]
