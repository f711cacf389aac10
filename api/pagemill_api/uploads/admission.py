"""Refusing a tenant that is at its limit. `ledger.waiting_limit` holds what gets past this."""

import time

from pagemill_core.errors import RateLimited
from pagemill_core.ledger.tenants.waiting_limit import waiting_work
from pagemill_core.postgres.database import Database

# Adding up more jobs than this takes long enough that the sum is reused for a moment.
_MANY_JOBS = 500
# It is also reused with this many pages to spare. A job that then gets past is held at its split.
_AMPLE_ROOM = 100_000
_REUSE_SECONDS = 2


class Admission:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recent: dict[int, tuple[float, int]] = {}

    def check(self, tenant_id: int, limit: int) -> None:
        good_until, pages = self._recent.get(tenant_id, (0.0, 0))
        if time.monotonic() >= good_until:
            waiting = waiting_work(self._database, tenant_id)
            pages = waiting.pages
            if waiting.jobs > _MANY_JOBS or limit - pages > _AMPLE_ROOM:
                self._recent[tenant_id] = (time.monotonic() + _REUSE_SECONDS, pages)
        if pages >= limit:
            raise RateLimited(
                f"You have {pages:,} pages waiting, and the limit is {limit:,}. "
                "Submit again when some are done, or cancel a job."
            )
