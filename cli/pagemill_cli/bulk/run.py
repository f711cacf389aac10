"""Keeps enough jobs in flight to fill the fleet, and collects each as it ends.

One loop holds all the state. Every request runs on a short-lived thread, which hands the loop a
function to call; the threads are daemons, so that Ctrl-C need not wait for an upload.
"""

import itertools
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar

from pagemill.client import Client
from pagemill.errors import ApiError, Error
from pagemill.healing import HealingCheck
from pagemill.options import JobOptions
from pagemill.resources import Job, Model
from pagemill.uploads import Source, is_url, reference_to
from pagemill_cli.bulk.faults import is_about_every_request, unreadable
from pagemill_cli.bulk.resuming import has_lost_source, reopened, submit_or_resume
from pagemill_cli.bulk.tally import Tally

UPLOADS = 4
WATCHERS = 16
# As many pages wait as twice what the fleet reads at once, while those are being read.
PAGES_PER_SLOT = 3
LEAST_PAGES = 32
LEAST_JOBS = 4
FLEET_CHECK_SECONDS = 5
TICK_SECONDS = 0.25
LONGEST_FILENAME = 1000


class Item(Protocol):
    @property
    def name(self) -> str:
        """Unique within the run, so that no two items share a job."""

    def source(self) -> Source: ...


SomeItem = TypeVar("SomeItem", bound=Item)
Outcome = TypeVar("Outcome")
Next = Callable[[], None]


@dataclass(slots=True)
class _Flight(Generic[SomeItem]):
    item: SomeItem
    job: Job
    looked_at: float = 0
    is_watched: bool = False
    was_retried: bool = False


class Run(Generic[SomeItem, Outcome]):
    """`collect` gets each final job on a thread; `deliver` gets the outcome on the caller's."""

    def __init__(
        self,
        client: Client,
        items: Iterable[SomeItem],
        options: JobOptions,
        tally: Tally,
        collect: Callable[[SomeItem, Job], Outcome],
        deliver: Callable[[SomeItem, Outcome | Error], None],
    ) -> None:
        self._client, self._options, self._tally = client, options, tally
        self._collect, self._deliver = collect, deliver
        self._items = iter(items)
        self._deferred: deque[SomeItem] = deque()
        self._sent_again: set[str] = set()
        self._flights: dict[str, _Flight[SomeItem]] = {}
        self._threads = Counter[str]()
        self._finished: queue.SimpleQueue[tuple[str, Next]] = queue.SimpleQueue()
        self._turns = itertools.cycle((True, False))
        self._pages_in_flight = 0
        self.model: Model | None = None
        self._fleet_checked_at = self._paused_until = 0.0

    @property
    def unfinished(self) -> list[Job]:
        return [flight.job for flight in self._flights.values() if not flight.job.is_final]

    def complete(self, on_tick: Callable[[], None]) -> None:
        self._check_fleet()()
        while True:
            self._submit_more()
            self._watch_more()
            if not (self._flights or self._deferred or self._threads["upload"]):
                return
            if time.monotonic() - self._fleet_checked_at > FLEET_CHECK_SECONDS:
                self._fleet_checked_at = float("inf")
                self._start("fleet", self._check_fleet)
            with suppress(queue.Empty):
                kind, then = self._finished.get(timeout=TICK_SECONDS)
                self._threads[kind] -= 1
                then()
            on_tick()

    def _start(self, kind: str, work: Callable[[], Next]) -> None:
        def report() -> None:
            try:
                then = work()
            except Exception as error:
                then = partial(_raise, error)
            self._finished.put((kind, then))

        self._threads[kind] += 1
        threading.Thread(target=report, daemon=True).start()

    def _check_fleet(self) -> Next:
        name = self._options.get("model")
        models = [m for m in self._client.models() if (m.name == name if name else m.default)]

        def note() -> None:
            self.model, self._fleet_checked_at = next(iter(models), None), time.monotonic()

        return note

    def _submit_more(self) -> None:
        wanted = max(LEAST_PAGES, PAGES_PER_SLOT * (self.model.slots if self.model else 0))
        while (uploads := self._threads["upload"]) < UPLOADS:
            is_full = (
                self._pages_in_flight + uploads >= wanted
                and len(self._flights) + uploads >= LEAST_JOBS
            )
            if is_full or time.monotonic() < self._paused_until:
                return
            item = self._deferred.popleft() if self._deferred else next(self._items, None)
            if item is None:
                return
            self._start("upload", partial(self._submit, item))

    def _submit(self, item: SomeItem) -> Next:
        model = f"{self.model.name} {self.model.weights}" if self.model else ""
        try:
            source = item.source()
            options: JobOptions = {**self._options, "filename": item.name[-LONGEST_FILENAME:]}
            if reference_to(source) and not is_url(source):
                del options["filename"]  # The service has its name, which may tell its type.
            job = submit_or_resume(self._client, source, options, model)
        except OSError as error:
            return partial(self._end, item, None, unreadable(error))
        except Error as error:
            if isinstance(error, ApiError) and error.status == 429:
                return partial(self._defer, item, error)
            return partial(self._end, item, None, error)
        return partial(self._launch, item, job)

    def _defer(self, item: SomeItem, refusal: ApiError) -> None:
        self._deferred.append(item)
        self._paused_until = time.monotonic() + (refusal.retry_after or 1)
        self._tally.held_back = refusal.detail

    def _launch(self, item: SomeItem, job: Job) -> None:
        self._tally.held_back = None
        self._flights[job.id] = _Flight(item, job)
        self._pages_in_flight += _pages_left(job)
        self._tally.begin(job)

    def _watch_more(self) -> None:
        """Half the looks go to the oldest jobs, which tend to end first; the rest go round."""
        while self._threads["watch"] < min(WATCHERS, len(self._flights)):
            idle = (flight for flight in self._flights.values() if not flight.is_watched)
            flight = next(idle) if next(self._turns) else min(idle, key=lambda f: f.looked_at)
            flight.is_watched = True
            seconds = 1 if len(self._flights) <= 2 * WATCHERS else 0.5
            self._start("watch", partial(self._watch, flight, seconds))

    def _watch(self, flight: _Flight[SomeItem], seconds: float) -> Next:
        job = flight.job
        try:
            if not job.is_final:
                job = self._client.job(job, wait=seconds)
            if not job.is_final:
                return partial(self._update, flight, job)
            if flight.item.name not in self._sent_again and has_lost_source(self._client, job):
                return partial(self._send_again, flight)
            return self._collect_or_retry(flight, job)
        except Error as error:
            return partial(self._end, flight.item, job, error)

    def _collect_or_retry(self, flight: _Flight[SomeItem], job: Job) -> Next:
        try:
            with HealingCheck(job) as check:
                outcome = self._collect(flight.item, job)
            if not check.is_current(latest := self._client.job(job)):
                return partial(self._update, flight, latest)
        except ApiError as error:
            # The service has given up healing it, until it is retried.
            if error.code != "no_result" or job.status != "succeeded" or flight.was_retried:
                raise
            flight.was_retried = True
            return partial(self._update, flight, reopened(self._client, job))
        return partial(self._end, flight.item, job, outcome)

    def _update(self, flight: _Flight[SomeItem], job: Job) -> None:
        self._pages_in_flight += _pages_left(job) - _pages_left(flight.job)
        flight.job, flight.is_watched, flight.looked_at = job, False, time.monotonic()
        self._tally.update(job)

    def _send_again(self, flight: _Flight[SomeItem]) -> None:
        """Once for each item. The service has lost the document, but this machine has it."""
        self._pages_in_flight -= _pages_left(self._flights.pop(flight.job.id).job)
        self._tally.forget(flight.job)
        self._sent_again.add(flight.item.name)
        self._deferred.append(flight.item)

    def _end(self, item: SomeItem, job: Job | None, outcome: Outcome | Error) -> None:
        if isinstance(outcome, Error) and is_about_every_request(outcome):
            raise outcome
        if job:
            self._pages_in_flight -= _pages_left(self._flights.pop(job.id).job)
        self._tally.end(job)
        self._deliver(item, outcome)


def _pages_left(job: Job) -> int:
    return max(1, job.page_counts.pending + job.page_counts.running)


def _raise(error: Exception) -> None:
    raise error
