"""When waiting pages will have been read, from the order of claims and the fleet's pace."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pagemill_core.postgres.database import Database, Row

# However long the queue is, this gives few rows: like jobs that came at about one time are summed.
_QUEUE = """-- The unread pages of the jobs that wait for a model.
    WITH waiting AS (
        SELECT id, page_model, tenant_id, priority, pages_pending + pages_running AS pages,
               floor(log(2, greatest(pages_in_revision, 1)))::int AS size_class,
               ntile(200) OVER (PARTITION BY page_model, tenant_id ORDER BY id) AS slice
        FROM jobs WHERE stage = 'recognise' AND needs_model
    )
    SELECT page_model AS model, tenant_id, priority, size_class, min(id) AS first, max(id) AS last,
           sum(pages)::bigint AS pages,
           (SELECT max_running_pages FROM tenants WHERE id = tenant_id) AS most_running
    FROM waiting GROUP BY page_model, tenant_id, priority, size_class, slice"""

# A worker's own figure is an average over 30 s, which is too low until it has been busy that long.
_PACES = """-- Each served model's pages a second, and its slots.
    SELECT model, sum(slots) AS slots, CASE WHEN EXISTS (
            SELECT FROM jobs WHERE stage = 'recognise' AND page_model = w.model
              AND stage_due_at < now() - interval '30 s')
        THEN coalesce(nullif(sum(pages_per_second), 0), sum(slots / nullif(request_seconds, 0)))
        ELSE sum(slots / nullif(request_seconds, 0)) END AS pages_per_second
    FROM workers w LEFT JOIN servers s USING (model, sidecar)
    WHERE state = 'ready' AND is_live(w.last_seen_at) GROUP BY model"""


@dataclass(frozen=True, slots=True)
class Place:
    """Of a job in the queue."""

    model: str
    tenant_id: int
    priority: int
    job_row: int
    size: int
    pages_left: int


class Forecast:
    """A snapshot. It assumes that no more work comes. Without a pace there is no estimate."""

    def __init__(self, queue: Sequence[Row], paces: Sequence[Row]) -> None:
        self._paces = {pace.model: pace for pace in paces if pace.pages_per_second}
        self._groups: dict[tuple[str, int], list[Row]] = defaultdict(list)
        self._pages: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        self._most_running = {group.tenant_id: group.most_running for group in queue}
        for group in queue:
            self._groups[group.model, group.tenant_id].append(group)
            self._pages[group.model][group.tenant_id] += group.pages

    def backlog_seconds(self, model: str) -> int | None:
        tenants = self._pages.get(model)
        if not tenants:
            return 0
        times = [self._seconds(model, tenant, pages) for tenant, pages in tenants.items()]
        return max((seconds for seconds in times if seconds is not None), default=None)

    def job_seconds(self, job: Place) -> int | None:
        """Within a priority, a tenant's oldest job and its smallest take turns."""
        urgent = by_age = by_size = either = 0.0
        own_class = max(job.size, 1).bit_length() - 1
        for group in self._groups.get((job.model, job.tenant_id), ()):
            if group.priority != job.priority:
                urgent += group.pages * (group.priority < job.priority)
                continue
            older = min(max((job.job_row - group.first) / (group.last - group.first + 1), 0), 1)
            smaller = older if group.size_class == own_class else group.size_class < own_class
            by_age += group.pages * older
            by_size += group.pages * smaller
            either += group.pages * max(older, smaller)
        turns = urgent + min(2 * (min(by_age, by_size) + job.pages_left), either + job.pages_left)
        return self._seconds(job.model, job.tenant_id, turns)

    def _seconds(self, model: str, tenant_id: int, turns: float) -> int | None:
        """While one tenant has so many turns, each other has as many, if it can use them."""
        if (pace := self._paces.get(model)) is None:
            return None
        others = (pages for other, pages in self._pages[model].items() if other != tenant_id)
        shared = turns + sum(min(pages, turns) for pages in others)
        limited = turns * pace.slots / (self._most_running.get(tenant_id) or pace.slots)
        return math.ceil(max(shared, limited) / float(pace.pages_per_second))


def read_forecast(database: Database) -> Forecast:
    return Forecast(database.rows(_QUEUE), database.rows(_PACES))
