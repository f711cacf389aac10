"""Clients that wait for jobs. They hold no connection and no thread.

Redis wakes them at once. One query a second, for all of them, covers for what Redis loses.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import redis
import structlog
from anyio import to_thread

from pagemill_api.event_feed import EventFeed
from pagemill_core.broker.connection import RedisAddress
from pagemill_core.broker.messages import JOB_CHANNEL
from pagemill_core.errors import Unavailable
from pagemill_core.ledger.jobs.job_reads import job_progress
from pagemill_core.services import Services

log = structlog.get_logger()

CHECK_SECONDS = 1


class _Ends(Protocol):
    @property
    def is_final(self) -> bool: ...


Ending = TypeVar("Ending", bound=_Ends)


@dataclass(eq=False, slots=True)
class Waiter:
    seen_event: int | None = None
    """The last event that it knows; None if it only wants to hear that the job is final."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.woken.wait(), seconds)
            self.woken.clear()


class JobWatch:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._waiters: defaultdict[str, set[Waiter]] = defaultdict(set)
        self.feed = EventFeed(services.database)
        self.is_closing = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(loop()) for loop in (self._listen, self._check, self.feed.run)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)

    def close(self) -> None:
        """Sends every client on its way with the state so far, so that the process can stop."""
        self.is_closing = True
        self.feed.close()
        for job_id in self._waiters:
            self._wake(job_id, is_final=True)

    def waiter_count(self) -> int:
        return sum(map(len, list(self._waiters.values()))) + self.feed.stream_count()

    @contextmanager
    def watching(self, job_id: str) -> Iterator[Waiter]:
        """Enter before reading the job, or a change in between is noticed only by the check."""
        waiter = Waiter()
        self._waiters[job_id].add(waiter)
        try:
            yield waiter
        finally:
            self._waiters[job_id].discard(waiter)
            if not self._waiters[job_id]:
                del self._waiters[job_id]

    async def until_final(
        self, subject_id: str, read: Callable[[], Ending], seconds: float
    ) -> Ending:
        """What `read` gives, as soon as that is final or the time is up."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        with self.watching(subject_id) as waiter:
            state = await to_thread.run_sync(read)
            while not (state.is_final or self.is_closing) and clock() < deadline:
                await waiter.sleep(deadline - clock())
                with suppress(Unavailable):
                    state = await to_thread.run_sync(read)
        return state

    def _wake(self, job_id: str, *, is_final: bool) -> None:
        self.feed.notice(job_id)
        for waiter in self._waiters.get(job_id, ()):
            if is_final or waiter.seen_event is not None:
                waiter.woken.set()

    async def _listen(self) -> None:
        client = RedisAddress(self._services.settings.redis_url).subscriber()
        while True:
            with suppress(redis.RedisError, OSError):
                async with client.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe(JOB_CHANNEL)
                    while True:
                        if message := await channel.get_message(timeout=15):
                            for job_id, is_final in json.loads(message["data"]):
                                self._wake(job_id, is_final=is_final)
            await asyncio.sleep(CHECK_SECONDS)

    async def _check(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await self._wake_the_overdue()
            except Unavailable:
                pass
            except Exception:
                log.exception("checking on waiting clients failed")

    async def _wake_the_overdue(self) -> None:
        if not (job_ids := list(self._waiters)):
            return
        progress = await to_thread.run_sync(job_progress, self._services.database, job_ids)
        for job_id in job_ids:
            row = progress.get(job_id)
            for waiter in self._waiters.get(job_id, ()):
                seen = waiter.seen_event
                if row is None or row.is_final or (seen is not None and row.last_event > seen):
                    waiter.woken.set()
