"""Bounds the requests in flight, apart from the pages that are being prepared, and times them."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakSet

from pagemill_worker.cancellation import Cancellation, Cancelled

_REQUESTS_TIMED = 15


@dataclass(slots=True, eq=False)
class _Turn:
    page: Cancellation
    admitted_at: float = 0
    wait_is_over: threading.Event = field(default_factory=threading.Event)


class Slots:
    """A semaphore that serves waiters in order of arrival and can change its size."""

    def __init__(self, size: int) -> None:
        self._lock = threading.Lock()
        self.size = size
        self._admitted: set[_Turn] = set()
        self._ended_seconds = 0.0
        self._latest_seconds: deque[float] = deque(maxlen=_REQUESTS_TIMED)
        self._queue: deque[_Turn] = deque()
        self._begun: WeakSet[Cancellation] = WeakSet()
        self._is_draining = False

    @property
    def waiting(self) -> int:
        return len(self._queue)

    @property
    def in_use(self) -> int:
        return len(self._admitted)

    def typical_seconds(self) -> float | None:
        """The median of the latest answered requests, or of the open ones if that is more."""
        with self._lock:
            samples = filter(None, (self._latest_seconds, self._ages()))
            return max(map(statistics.median, samples), default=None)

    def held_seconds(self) -> float:
        """Of all requests so far, the open ones included."""
        with self._lock:
            return self._ended_seconds + sum(self._ages())

    def forget_times(self) -> None:
        with self._lock:
            self._latest_seconds.clear()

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
        is_answered = False
        try:
            with cancellation.interrupting(turn.wait_is_over.set):
                turn.wait_is_over.wait()
            if cancellation.cancelled or turn not in self._admitted:
                raise Cancelled
            yield
            is_answered = True
        finally:
            with self._lock:
                if turn in self._admitted:
                    self._admitted.remove(turn)
                    seconds = time.monotonic() - turn.admitted_at
                    self._ended_seconds += seconds
                    if is_answered:
                        self._latest_seconds.append(seconds)
                    self._admit()
                elif turn in self._queue:
                    self._queue.remove(turn)

    def _ages(self) -> list[float]:
        now = time.monotonic()
        return [now - turn.admitted_at for turn in self._admitted]

    def _admit(self) -> None:
        while self._queue and self.in_use < self.size:
            turn = self._queue.popleft()
            self._admitted.add(turn)
            self._begun.add(turn.page)
            turn.admitted_at = time.monotonic()
            turn.wait_is_over.set()
