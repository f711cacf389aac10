"""Waiting for a job or a batch to end, by long polling."""

import inspect
import math
import time
from collections.abc import Awaitable, Callable

from pagemill.errors import StillRunning
from pagemill.resources import SomeWork

PROGRESS_SECONDS = 1
# Below the idle timeout of the usual proxies.
QUIET_SECONDS = 25


async def wait_until_final(
    read: Callable[[float], Awaitable[SomeWork]],
    timeout: float | None,
    on_progress: Callable[[SomeWork], object] | None,
) -> SomeWork:
    """`read` takes the seconds for which the service may hold its answer back."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    seconds = PROGRESS_SECONDS if on_progress else QUIET_SECONDS
    while True:
        work = await read(max(0, min(seconds, deadline - time.monotonic())))
        if on_progress and inspect.iscoroutine(reporting := on_progress(work)):
            await reporting
        if work.is_final:
            return work
        if timeout is not None and time.monotonic() >= deadline:
            raise StillRunning(work.id, timeout)
