"""Bounds the requests in flight, apart from the pages that are being prepared."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from pagemill_worker.inference.cancellation import Cancellation


class Slots:
    """A semaphore that serves waiters in order of arrival and can change its size."""

    def __init__(self, size: int) -> None:
        self._lock = threading.Lock()
        self._size = size
        self._in_use = 0
        self._queue: deque[threading.Event] = deque()

    @property
    def size(self) -> int:
        return self._size

    @property
    def in_use(self) -> int:
        return self._in_use

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def resize(self, size: int) -> None:
        """Shrinking interrupts nothing: the surplus goes as requests end."""
        with self._lock:
            self._size = size
            self._admit()

    @contextmanager
    def hold(self, cancellation: Cancellation) -> Iterator[None]:
        turn = threading.Event()
        with self._lock:
            self._queue.append(turn)
            self._admit()
        try:
            with cancellation.interrupting(turn.set):
                turn.wait()
            cancellation.raise_if_cancelled()
            yield
        finally:
            with self._lock:
                if turn in self._queue:
                    self._queue.remove(turn)
                else:
                    self._in_use -= 1
                    self._admit()

    def _admit(self) -> None:
        while self._queue and self._in_use < self._size:
            self._in_use += 1
            self._queue.popleft().set()
