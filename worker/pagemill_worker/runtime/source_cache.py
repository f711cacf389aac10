"""A node's copies of the documents that it is working on, shared by its processes.

A file in use is under a shared lock, which keeps eviction away from it.
"""

import fcntl
import os
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pagemill_core.errors import SourceLost
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import open_source
from pagemill_core.storage.errors import StorageUnavailable
from pagemill_core.storage.sources import LARGE_SOURCE_BYTES, StoredSource
from pagemill_worker.runtime.lifetime import wait_for

# Copies do not linger, since their job may have been deleted. A small one is cheap to get again.
IDLE_SECONDS = 2
# A large one is worth asking the ledger about.
LARGE_IDLE_SECONDS = 300
# Between a job's split and its first page, or between its pages while other tenants take turns.
AWAITED_SECONDS = 30
_SLOWEST_BYTES_PER_SECOND = 20_000_000


class SourceCache:
    def __init__(self, storage: Storage, directory: Path, max_bytes: int) -> None:
        self._storage, self._max_bytes = storage, max_bytes
        self._files, self._locks = directory / "sources", directory / "source-locks"
        self._turns = {f"{stripe:02x}": threading.Lock() for stripe in range(256)}
        self._awaited: dict[int, tuple[Path, float]] = {}
        self._bytes_since_trim = 0
        self._last_outage: tuple[float, str] | None = None
        self._last_loss: tuple[float, str, str] | None = None

    @contextmanager
    def holding(self, source: StoredSource, job_row: int | None = None) -> Iterator[Path]:
        """With `job_row`, the copy is kept for that job's next page."""
        path = self._files / source.digest
        with _open_shared(path, source.size) or self._download(source, path):
            os.utime(path)
            yield path
            with suppress(FileNotFoundError):
                os.utime(path)
        if job_row is not None:
            self._awaited[job_row] = path, time.monotonic() + AWAITED_SECONDS

    def keep_awaited(self, with_pages_left: Callable[[Collection[int]], Collection[int]]) -> None:
        """Marks copies as used, for the sweeps of all the node's processes. It filters job rows."""
        awaited, now = self._awaited.copy(), time.monotonic()
        recent = [job_row for job_row, (_, until) in awaited.items() if until > now]
        wanted = with_pages_left(recent) if recent else ()
        for job_row, (path, _) in awaited.items():
            if job_row in wanted:
                with suppress(FileNotFoundError):
                    os.utime(path)
            else:
                del self._awaited[job_row]

    def sweep(self, with_jobs: Callable[[Collection[str]], Collection[str]]) -> None:
        """Evicts idle copies, and what killed processes left. `with_jobs` filters digests."""
        large = {}
        for stat, path in self._entries():
            idle = time.time() - stat.st_mtime
            is_large = stat.st_size > LARGE_SOURCE_BYTES and not path.suffix
            if idle > (LARGE_IDLE_SECONDS if is_large else IDLE_SECONDS):
                _evict(path)
            elif is_large:
                large[path.name] = path
        for digest in large.keys() - with_jobs(large) if large else ():
            _evict(large[digest])

    def trim(self, room: int) -> None:
        """Evicts the least recently used files until `room` more bytes would fit."""
        self._bytes_since_trim = 0
        entries = self._entries()
        excess = sum(stat.st_size for stat, _ in entries) + room - self._max_bytes
        for stat, path in sorted(entries, key=lambda entry: entry[0].st_mtime):
            if excess <= 0:
                return
            if _evict(path):
                excess -= stat.st_size

    def clear(self) -> None:
        """Evicts all that is not in use."""
        self.trim(room=self._max_bytes)

    def _entries(self) -> list[tuple[os.stat_result, Path]]:
        entries = []
        with suppress(FileNotFoundError):
            for path in self._files.iterdir():
                with suppress(FileNotFoundError):
                    entries.append((path.stat(), path))
        return entries

    def _download(self, source: StoredSource, path: Path) -> BinaryIO:
        for folder in (self._files, self._locks):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        stripe, arrived_at = source.digest[:2], time.monotonic()
        with self._turns[stripe], (self._locks / stripe).open("wb", buffering=0) as node_turn:
            # Or each page in this queue would sit out the same time-outs, one after the other.
            if self._last_outage and self._last_outage[0] > arrived_at:
                raise StorageUnavailable(self._last_outage[1])
            if (loss := self._last_loss) and loss[0] > arrived_at and loss[1] == source.key:
                raise SourceLost(loss[2])
            # The lock only saves a second download. Its holder may be frozen, so the wait ends.
            wait_for(partial(_try_lock, node_turn), 3 + source.size / _SLOWEST_BYTES_PER_SECOND)
            try:
                return _open_shared(path, source.size) or self._copy(source, path)
            except StorageUnavailable as outage:
                self._last_outage = (time.monotonic(), outage.reason)
                raise
            except SourceLost as lost:
                self._last_loss = (time.monotonic(), source.key, lost.detail)
                raise
            except OSError:
                self.clear()  # The disk may be full.
                raise

    def _copy(self, source: StoredSource, path: Path) -> BinaryIO:
        self._bytes_since_trim += source.size
        if self._bytes_since_trim > self._max_bytes / 20:
            self.trim(room=source.size)
        descriptor, name = tempfile.mkstemp(dir=self._files, suffix=".part")
        with ExitStack() as on_failure:
            file = on_failure.enter_context(os.fdopen(descriptor, "wb"))
            on_failure.callback(Path(name).unlink, missing_ok=True)
            fcntl.flock(file, fcntl.LOCK_SH)
            file.writelines(open_source(self._storage, source).chunks)
            file.flush()
            Path(name).replace(path)
            on_failure.pop_all()
        return file


def _evict(path: Path) -> bool:
    """Unless it is in use."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        if _try_lock(file):
            path.unlink()
            return True
    return False


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _open_shared(path: Path, size: int) -> BinaryIO | None:
    try:
        file = path.open("rb", buffering=0)
    except FileNotFoundError:
        return None
    fcntl.flock(file, fcntl.LOCK_SH)
    stat = os.fstat(file.fileno())
    # Evicted since it was opened, or cut short by a power failure.
    if stat.st_nlink and stat.st_size == size:
        return file
    file.close()
    return None
