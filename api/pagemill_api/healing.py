"""A read that meets a lost object waits a while for the job to heal."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from time import monotonic
from typing import TypeVar

from anyio import to_thread

from pagemill_api.context import Context
from pagemill_core.errors import Healing
from pagemill_core.exports.job_page import JobPage
from pagemill_core.healing import reported, reporting_losses
from pagemill_core.ledger.jobs.job_reads import StoredJob
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Job

Reply = TypeVar("Reply")

HEALING_SECONDS = 10
# The end of the job wakes a reader at once. One page may be back long before that.
_LOOK_SECONDS = 2
_PAGES_AHEAD = 8


async def read_healed(
    context: Context, stored: StoredJob, read: Callable[[StoredJob], Reply]
) -> Reply:
    """`read` runs on a thread."""

    def attempt() -> Reply:
        with reporting_losses(context.database, stored):
            return read(stored)

    deadline = monotonic() + HEALING_SECONDS
    while True:
        try:
            return await to_thread.run_sync(attempt)
        except Healing:
            if monotonic() > deadline or context.watch.is_closing:
                raise
        stored = await context.final_job(stored.job.id, _LOOK_SECONDS)


def read_ahead(
    database: Database, stored: StoredJob, pages: Iterator[JobPage]
) -> Iterator[JobPage]:
    """Reads some now, while an outage can still be answered with a 503, and a loss be healed."""
    pages = reported(database, stored, pages)
    first = list(islice(pages, _PAGES_AHEAD))
    # The rest may hold the loss, and the reply would have to be broken off.
    if stored.is_healing and len(first) != stored.job.page_counts.total:
        raise still_healing(stored.job)
    return chain(first, pages)


def still_healing(job: Job) -> Healing:
    return Healing(
        f"Some of {job.id} was lost from storage, and is being made again. "
        "Wait for it to end, and read it again."
    )
