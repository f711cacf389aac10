"""The disks under a Postgres and an S3 store that run on this host.

Garage acknowledges a write that did not fit, and keeps an empty block; Postgres stops. So new work
is refused at a reserve, and work that was accepted may use half of that.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pagemill_core.settings import GIB, MIB
from pagemill_core.storage.errors import DiskFull, StorageUnavailable

# With less left after a write, it may not have fitted. Garage's blocks have 1 MiB.
_NO_ROOM_BYTES = 2 * MIB
# The bytes that a free inode stands for: a file system can run out of those first.
_BYTES_PER_INODE = MIB


@dataclass(frozen=True, slots=True)
class Disk:
    path: Path
    free: int
    reserve: int

    @property
    def room(self) -> int:
        """For new work. Negative within the reserve."""
        return self.free - self.reserve

    @property
    def room_for_accepted_work(self) -> int:
        return self.free - self.reserve // 2

    def __str__(self) -> str:
        free, reserve = self.free // MIB, self.reserve // MIB
        return f"the disk of {self.path} has {free:,} MiB free, and a reserve of {reserve:,} MiB"


class Disks:
    def __init__(self, paths: Sequence[Path], reserve: int | None) -> None:
        self.paths, self._reserve = paths, reserve
        self._bytes_on_the_way = 0
        self._lock = threading.Lock()

    def measure(self) -> list[Disk]:
        try:
            return [self._measure(path) for path in self.paths]
        except OSError as error:
            raise StorageUnavailable(f"{error.filename}: {error.strerror}") from error

    def admit(self, size: int) -> None:
        """The part of a document that has arrived counts again, for the copy in a node's cache."""
        for disk in self.measure():
            if disk.room < size + self._bytes_on_the_way:
                raise DiskFull(str(disk))

    @contextmanager
    def writing(self, size: int) -> Iterator[None]:
        with self._lock:
            for disk in self.measure():
                if disk.room_for_accepted_work < size + self._bytes_on_the_way:
                    raise DiskFull(str(disk))
            self._bytes_on_the_way += size
        try:
            yield
        finally:
            with self._lock:
                self._bytes_on_the_way -= size
        # Another program may have filled the disk meanwhile.
        for disk in self.measure():
            if disk.free < _NO_ROOM_BYTES:
                raise DiskFull(str(disk))

    def _measure(self, path: Path) -> Disk:
        status = os.statvfs(path)
        free = status.f_bavail * status.f_frsize
        if status.f_files:
            free = min(free, status.f_favail * _BYTES_PER_INODE)
        return Disk(path, free, self._reserve or min(GIB, status.f_blocks * status.f_frsize // 4))


def sync_journal(file: Path) -> None:
    """Makes the store's latest commits durable, which no setting of Garage does.

    With `metadata_fsync` its SQLite syncs only at checkpoints, and its LMDB one commit late.
    """
    try:
        # SQLite removes the file once it has synced all of it into the database.
        with suppress(FileNotFoundError), file.open("rb", buffering=0) as journal:
            os.fsync(journal.fileno())
    except OSError as error:
        raise StorageUnavailable(f"{file} cannot be synced: {error.strerror}") from error
