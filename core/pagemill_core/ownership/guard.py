"""What stands between a service's processes and every change to the bucket."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

from pagemill_core.disks import Disks, sync_journal
from pagemill_core.errors import Unavailable
from pagemill_core.ledger.fleet.deployment import report_full_disk
from pagemill_core.ledger.fleet.ownership import read_facts
from pagemill_core.ownership.keeper import ROUND_SECONDS, Ownership
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Guard
from pagemill_core.storage.errors import DiskFull

log = structlog.get_logger()


class StorageGuard(Guard):
    def __init__(
        self, database: Database, ownership: Ownership, disks: Disks, journal: Path | None
    ) -> None:
        self._database, self._ownership = database, ownership
        self._disks, self._journal = disks, journal
        self._is_reported_full = self._is_refusing_work = False
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="storage guard", daemon=True)

    def start(self) -> None:
        """After a failover, returns only once it is settled whether the process may write."""
        self._take_round()
        while self._ownership.standing == "promoted" and not self._stopping.wait(ROUND_SECONDS):
            self._take_round()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=1)

    def admit(self, size: int) -> None:
        if self._ownership.standing != "undecided":
            self._require_right_to_write()
        self._disks.admit(size)

    @contextmanager
    def writing(self, size: int) -> Iterator[None]:
        self._require_right_to_write()
        with self._disks.writing(size):
            yield
        if self._journal:
            sync_journal(self._journal)

    def before_deleting(self) -> None:
        self._ownership.require_right_to_delete()

    def _require_right_to_write(self) -> None:
        self._ownership.require_right_to_write()
        if self._is_reported_full:
            raise DiskFull("a process on the store's host reports that its disk is full")

    def _watch(self) -> None:
        while not self._stopping.wait(ROUND_SECONDS):
            try:
                self._take_round()
            except Exception:
                log.exception("loop failed", loop="storage guard")

    def _take_round(self) -> None:
        # An outage is logged by whatever it holds up.
        with suppress(Unavailable):
            self._watch_disks()
            facts = read_facts(self._database)
            self._is_reported_full = facts.is_disk_full and not self._disks.paths
            self._ownership.take_round(facts)

    def _watch_disks(self) -> None:
        if self._journal:
            sync_journal(self._journal)  # For the processes that cannot reach it.
        low = [disk for disk in self._disks.measure() if disk.room < 0]
        if low and not self._is_refusing_work:
            log.warning("refusing new work", reason=str(low[0]))
        elif self._is_refusing_work and not low:
            log.info("taking new work again")
        self._is_refusing_work = bool(low)
        if any(disk.room_for_accepted_work < 0 for disk in low):
            report_full_disk(self._database, for_seconds=3 * ROUND_SECONDS)
