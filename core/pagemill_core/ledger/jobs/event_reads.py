"""The next events of many streams, in one statement."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pagemill_core.postgres.database import Database, Row

_NEXT_EVENTS = """-- The events after each position, and whether they are its job's last.
    SELECT place, e.*, j.last_event IS NULL
           OR (j.stage IS NULL AND coalesce(e.number >= j.last_event, true)) AS is_over
    FROM unnest(CAST(:jobs AS bigint[]), CAST(:afters AS int[]))
        WITH ORDINALITY AS wanted (job, after, place)
    LEFT JOIN LATERAL (
        SELECT stage, last_event FROM jobs WHERE id = job AND stage IS DISTINCT FROM 'purge' LIMIT 1
    ) AS j ON true
    LEFT JOIN LATERAL (
        -- Up to a multiple of 500, so that streams that are catching up fall into step.
        SELECT number, type, page, reason, at, (
            -- Unless the page has been read again since.
            SELECT warnings FROM pages p WHERE type = 'page.succeeded' AND p.job_id = job
              AND p.number = page AND p.status = 'succeeded' AND p.finished_at <= at
        ) AS warnings FROM events
        WHERE job_id = job AND number > after AND j.last_event > after
        ORDER BY number LIMIT 500 - after % 500
    ) AS e ON true
    WHERE j.stage IS NULL OR e.number IS NOT NULL
    ORDER BY place, number LIMIT 2000"""


class Position(NamedTuple):
    job_row: int
    job_id: str
    after: int


class NewEvents(NamedTuple):
    events: list[Row]
    is_over: bool


def read_events(database: Database, positions: Sequence[Position]) -> dict[Position, NewEvents]:
    """Positions with no news are absent, and so are the later ones when there is much."""
    rows = database.rows(
        _NEXT_EVENTS,
        jobs=[position.job_row for position in positions],
        afters=[position.after for position in positions],
    )
    news = {}
    for place, group in groupby(rows, lambda row: row.place):
        found = list(group)
        events = [row for row in found if row.number]
        news[positions[place - 1]] = NewEvents(events, found[-1].is_over)
    return news
