"""Restarts children that die, and gives up on one that cannot run."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from pagemill_cli.stack.child import Child

SETUP_ERROR_STATUS = 78
# A person or the kernel ended it, which says nothing about whether it can run.
ENDED_FROM_OUTSIDE = (0, 128 + signal.SIGKILL, 128 + signal.SIGTERM)
MOST_FAILED_STARTS = 5
STEADY_SECONDS = 30
FIRST_DELAY_SECONDS = 0.1
LONGEST_DELAY_SECONDS = 5
TICK_SECONDS = 0.05


@dataclass(slots=True)
class _History:
    started_at: float = field(default_factory=time.monotonic)
    restart_at: float | None = None
    delay: float = FIRST_DELAY_SECONDS
    failed_starts: int = 0


class Supervisor:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._histories: dict[Child, _History] = {}

    def watch(self, child: Child) -> None:
        self._histories[child] = _History()

    def run_until(self, condition: Callable[[], bool]) -> None:
        """Raises SetupError, with the end of its log, for a child that cannot run."""
        while True:
            for child, history in self._histories.items():
                self._tend(child, history)
            if condition():
                return
            time.sleep(TICK_SECONDS)

    def _tend(self, child: Child, history: _History) -> None:
        if history.restart_at is None:
            if (status := child.exit_status()) is not None:
                self._schedule_restart(child, history, status)
        elif time.monotonic() >= history.restart_at:
            child.spawn()
            history.started_at, history.restart_at = time.monotonic(), None

    def _schedule_restart(self, child: Child, history: _History, status: int) -> None:
        child.kill()
        if status == SETUP_ERROR_STATUS:
            raise child.failure("cannot run as it is set up")
        if time.monotonic() - history.started_at > STEADY_SECONDS:
            history.delay, history.failed_starts = FIRST_DELAY_SECONDS, 0
        elif status not in ENDED_FROM_OUTSIDE:
            history.failed_starts += 1
        if history.failed_starts == MOST_FAILED_STARTS:
            raise child.failure(f"failed {MOST_FAILED_STARTS} times in a row")
        how = f"signal {status - 128}" if status > 128 else f"status {status}"
        self._say(f"{child.name} ended with {how}; starting it again. Its log is {child.log}")
        history.restart_at = time.monotonic() + history.delay
        history.delay = min(2 * history.delay, LONGEST_DELAY_SECONDS)
