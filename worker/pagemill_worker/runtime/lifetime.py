"""Background loops, waiting out the database, and the signals that end a process."""

import signal
import threading
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import structlog

from pagemill_core.errors import Unavailable
from pagemill_core.postgres.database import DatabaseUnavailable

log = structlog.get_logger()

P = ParamSpec("P")
Result = TypeVar("Result")

_leaving = threading.Event()


class StopSignals:
    """Counts SIGTERM and SIGINT. The first asks for a drain, the second for haste."""

    def __init__(self) -> None:
        self.count = 0
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        self.count += 1


class Repeater:
    """Calls `action` on a thread of its own, every `seconds`, whatever it raises."""

    def __init__(self, name: str, seconds: float, action: Callable[[], None]) -> None:
        self._name, self._seconds, self._action = name, seconds, action
        self._wake = threading.Event()
        self._is_stopped = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def run_now(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._is_stopped = True
        self._wake.set()
        self._thread.join(timeout=1)

    def _run(self) -> None:
        is_waiting = False
        while not self._is_stopped:
            self._wake.clear()
            began = time.monotonic()
            try:
                self._action()
                if is_waiting:
                    log.info("resumed", loop=self._name)
                is_waiting = False
            except Unavailable as outage:
                if not is_waiting:
                    log.warning("waiting", loop=self._name, reason=str(outage))
                is_waiting = True
            except Exception:
                log.exception("loop failed", loop=self._name)
            self._wake.wait(max(0.0, began + self._seconds - time.monotonic()))


def despite_outages(transition: Callable[P, Result], *args: P.args, **kwargs: P.kwargs) -> Result:
    """Repeats a fenced transition until the database answers: finished work is worth the wait."""
    while True:
        try:
            return transition(*args, **kwargs)
        except DatabaseUnavailable:
            if _leaving.wait(0.25):
                raise


def stop_waiting_out_outages() -> None:
    """The process is leaving. What it could not record is freed when its leases expire."""
    _leaving.set()


def wait_for(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
