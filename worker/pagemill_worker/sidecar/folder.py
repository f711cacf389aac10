"""The files through which the workers of one GPU and its supervisor find each other.

Who is alive is told by file locks, which the kernel releases however their holder ends.
"""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel

from pagemill_worker.sidecar.launch import Launch

_LARGEST_LOG_BYTES = 32 << 20


class Record(BaseModel, frozen=True):
    identity: str
    model: str
    launch: Launch


class SidecarFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "sidecar.log"
        self.failure = path / "failure.txt"
        self._record = path / "sidecar.json"
        self._workers = path / "workers.lock"
        self._supervisor = path / "supervisor.lock"

    @contextmanager
    def gate(self) -> Iterator[None]:
        """Held briefly around every use of the other locks, the record and the failure."""
        with (self.path / "gate.lock").open("ab") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            try:
                yield
            finally:
                release(gate)

    def read_record(self) -> Record:
        return Record.model_validate_json(self._record.read_bytes())

    def write_record(self, record: Record) -> None:
        self._record.write_text(record.model_dump_json(indent=2))

    def join_workers(self) -> BinaryIO:
        seat = self._workers.open("ab")
        fcntl.flock(seat, fcntl.LOCK_SH)
        return seat

    def claim_supervision(self) -> BinaryIO | None:
        return _try_lock(self._supervisor)

    def has_workers(self) -> bool:
        return _is_locked(self._workers)

    def has_supervisor(self) -> bool:
        return _is_locked(self._supervisor)

    def trim_log(self) -> None:
        """Copies and truncates, since the writers hold the file open."""
        if self.log.stat().st_size > _LARGEST_LOG_BYTES:
            shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
            self.log.write_bytes(b"")


def release(lock: BinaryIO) -> None:
    """Closing alone would leave the lock with any child that was forked meanwhile."""
    fcntl.flock(lock, fcntl.LOCK_UN)
    lock.close()


def _try_lock(path: Path) -> BinaryIO | None:
    lock = path.open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def _is_locked(path: Path) -> bool:
    if lock := _try_lock(path):
        release(lock)
    return lock is None
