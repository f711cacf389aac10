"""Stops a page's work from another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pagemill_worker.model_client.errors import Cancelled


class Cancellation:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cancelled = False
        self._interrupts: list[Callable[[], object]] = []
        self._parent: Cancellation | None = None

    @property
    def root(self) -> "Cancellation":
        """That of the whole page, of which this may be a branch."""
        return self._parent.root if self._parent else self

    @property
    def cancelled(self) -> bool:
        return self._cancelled

    def cancel(self) -> None:
        """Shuts the page's sockets and ends its waits, so that its thread raises `Cancelled`."""
        with self._lock:
            self._cancelled = True
            for interrupt in self._interrupts:
                interrupt()

    def raise_if_cancelled(self) -> None:
        if self._cancelled:
            raise Cancelled

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Has `cancel` call `interrupt`, which must not block, during the block and never after."""
        with self._lock:
            self.raise_if_cancelled()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)

    @contextmanager
    def branch(self) -> Iterator["Cancellation"]:
        """One that is cancelled with this one, and can also be cancelled alone."""
        branch = Cancellation()
        branch._parent = self
        with self.interrupting(branch.cancel):
            yield branch
