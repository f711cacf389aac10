"""The next events of many streams, in one statement."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pagemill_core.ledger.jobs.job_reads import VISIBLE
from pagemill_core.postgres.database import Database, Row

# A reading stops at a multiple of this, so that streams that are catching up fall into step.
_STRIDE = 500
_MOST_EVENTS = 4 * _STRIDE


class Position(NamedTuple):
    job_row: int
    job_id: str
    after: int


class Reading(NamedTuple):
    events: list[Row]
    is_over: bool


def read_events(database: Database, positions: Sequence[Position]) -> dict[Position, Reading]:
    """Positions with no news are absent, and so are the later ones when there is much."""
    rows = database.rows(
        f"""SELECT place, e.*, j.last_event IS NULL OR (j.stage IS NULL
                       AND coalesce(e.number >= j.last_event, true)) AS is_over
            FROM unnest(CAST(:jobs AS bigint[]), CAST(:afters AS int[]))
                WITH ORDINALITY AS wanted (job, after, place)
            LEFT JOIN LATERAL (
                SELECT stage, last_event FROM jobs WHERE id = job AND {VISIBLE} LIMIT 1
            ) AS j ON true
            LEFT JOIN LATERAL (
                SELECT number, type, page, reason, at FROM events
                WHERE job_id = job AND number > after AND j.last_event > after
                ORDER BY number LIMIT {_STRIDE} - after % {_STRIDE}
            ) AS e ON true
            WHERE j.stage IS NULL OR e.number IS NOT NULL
            ORDER BY place, number LIMIT {_MOST_EVENTS}""",
        jobs=[position.job_row for position in positions],
        afters=[position.after for position in positions],
    )
    readings = {}
    for place, group in groupby(rows, lambda row: row.place):
        found = list(group)
        events = [row for row in found if row.number]
        readings[positions[place - 1]] = Reading(events, found[-1].is_over)
    return readings
