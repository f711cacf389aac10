"""Whether this process can accept a job, answered in time whatever its servers do."""

import asyncio

from anyio import to_thread

from pagemill_core.errors import Unavailable
from pagemill_core.services import Services

# The chart's probe gives up after five.
READY_SECONDS = 4


class Readiness:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._look: asyncio.Task[Unavailable | None] | None = None

    async def check(self) -> None:
        """Callers share one look, so that probes of a frozen server cannot use up the threads."""
        if self._look is None or self._look.done():
            self._look = asyncio.create_task(to_thread.run_sync(self._find_outage))
        try:
            outage = await asyncio.wait_for(asyncio.shield(self._look), READY_SECONDS)
        except TimeoutError:
            raise Unavailable(
                "The database or the storage is not answering. Try again shortly."
            ) from None
        if outage:
            raise Unavailable(outage.detail, outage.reason)

    def _find_outage(self) -> Unavailable | None:
        try:
            self._services.database.require_writable()
            self._services.storage.list("health")
        except Unavailable as outage:
            return outage
        return None
