"""What last kept a job from going on, which it shows as `waiting_for` until it does."""

from pagemill_core.postgres.database import Database
from pagemill_core.resources import Reason

# Longer than one more try takes to fail, so that the reason does not flicker.
_SHOWN_SECONDS = 30


def record_setback(database: Database, job_row: int, reason: Reason, *, delay: float = 0) -> None:
    """`delay` is the time until the next try."""
    database.rows(
        """UPDATE jobs SET setback = jsonb_build_object(
               'stage', stage, 'code', CAST(:code AS text), 'detail', CAST(:detail AS text),
               'until', now() + make_interval(secs => :seconds))
           WHERE id = :id AND finished_at IS NULL""",
        id=job_row,
        seconds=float(delay + _SHOWN_SECONDS),
        **reason.model_dump(),
    )
