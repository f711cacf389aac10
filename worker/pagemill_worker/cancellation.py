"""Stops the work on a page or a job from another thread."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class Cancelled(Exception):
    """Nobody wants the work any more."""


class Cancellation:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.cancelled = False
        self._interrupts: list[Callable[[], object]] = []
        self._parent: Cancellation | None = None

    @property
    def root(self) -> "Cancellation":
        """That of the whole page, of which this may be a branch."""
        return self._parent.root if self._parent else self

    def cancel(self) -> None:
        """Shuts the work's sockets and ends its waits, so that its thread raises `Cancelled`."""
        with self._lock:
            self.cancelled = True
            for interrupt in self._interrupts:
                interrupt()

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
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


def shut(sock: socket.socket) -> None:
    """Ends another thread's read or write."""
    # The base method, since SSLSocket's own discards state that the reading thread is using.
    with suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)
