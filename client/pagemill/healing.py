"""Reading a job may reopen it: the service makes again what it finds lost from storage."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from pagemill.errors import ApiError
from pagemill.resources import Job

if TYPE_CHECKING:
    from pagemill.client import Client

Outcome = TypeVar("Outcome")


class Reopened(Exception):
    def __init__(self, job: Job) -> None:
        self.job = job


def collect_unchanged(client: "Client", job: Job, collect: Callable[[Job], Outcome]) -> Outcome:
    """Raises Reopened unless `job`, which is final, still describes what was collected."""
    try:
        outcome = collect(job)
    except ApiError as error:
        if error.code not in ("healing", "no_result"):
            raise
        if (latest := client.job(job)).revision == job.revision and error.code == "no_result":
            raise
        raise Reopened(latest) from None
    if (latest := client.job(job)).revision != job.revision:
        raise Reopened(latest)
    return outcome


def collect_settled(
    client: "Client", job: Job, collect: Callable[[Job], Outcome], wait: Callable[[Job], Job]
) -> Outcome:
    """Waits out each healing. The service ends them after a few."""
    while True:
        try:
            return collect_unchanged(client, job, collect)
        except Reopened as reopened:
            job = wait(reopened.job)
