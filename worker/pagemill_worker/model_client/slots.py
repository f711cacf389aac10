"""Bounds the requests in flight, apart from the pages that are being prepared."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakSet

from pagemill_worker.cancellation import Cancellation, Cancelled


@dataclass(slots=True, eq=False)
class _Turn:
    page: Cancellation
    admitted: bool = False
    wait_is_over: threading.Event = field(default_factory=threading.Event)


class Slots:
    """A semaphore that serves waiters in order of arrival and can change its size."""

    def __init__(self, size: int) -> None:
        self._lock = threading.Lock()
        self.size = size
        self.in_use = 0
        self._queue: deque[_Turn] = deque()
        self._begun: WeakSet[Cancellation] = WeakSet()
        self._is_draining = False

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def resize(self, size: int) -> None:
        """Shrinking interrupts nothing: the surplus goes as requests end."""
        with self._lock:
            self.size = size
            self._admit()

    def admit_only_begun_pages(self) -> None:
        """For draining: a page that has yet to hold a slot gets `Cancelled` instead of one.

        The others may still send their retries and their remaining parts.
        """
        with self._lock:
            self._is_draining = True
            for turn in [turn for turn in self._queue if turn.page not in self._begun]:
                self._queue.remove(turn)
                turn.wait_is_over.set()

    @contextmanager
    def hold(self, cancellation: Cancellation) -> Iterator[None]:
        turn = _Turn(cancellation.root)
        with self._lock:
            if self._is_draining and turn.page not in self._begun:
                raise Cancelled
            self._queue.append(turn)
            self._admit()
        try:
            with cancellation.interrupting(turn.wait_is_over.set):
                turn.wait_is_over.wait()
            if cancellation.cancelled or not turn.admitted:
                raise Cancelled
            yield
        finally:
            with self._lock:
                if turn.admitted:
                    self.in_use -= 1
                    self._admit()
                elif turn in self._queue:
                    self._queue.remove(turn)

    def _admit(self) -> None:
        while self._queue and self.in_use < self.size:
            turn = self._queue.popleft()
            self.in_use += 1
            self._begun.add(turn.page)
            turn.admitted = True
            turn.wait_is_over.set()
