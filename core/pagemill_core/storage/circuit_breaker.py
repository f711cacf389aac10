"""Keeps a store that has fallen silent from holding every thread that calls it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pagemill_core.storage.errors import StorageSilent

# Long enough for a store that is back to answer the probe.
PROBE_WAIT_SECONDS = 0.25


class CircuitBreaker:
    """After a time-out one call at a time probes the store, and the others fail at once."""

    def __init__(self) -> None:
        self._answers = threading.Event()
        self._answers.set()
        self._probe = threading.Lock()

    @contextmanager
    def call(self) -> Iterator[None]:
        is_probe = not self._answers.is_set() and self._probe.acquire(blocking=False)
        if not is_probe and not self._answers.wait(PROBE_WAIT_SECONDS):
            raise StorageSilent("it has not answered since a call timed out")
        is_silent = False
        try:
            yield
        except StorageSilent:
            is_silent = True
            raise
        finally:
            if is_silent:
                self._answers.clear()
            elif not self._answers.is_set():
                self._answers.set()
            if is_probe:
                self._probe.release()
