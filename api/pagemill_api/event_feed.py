"""Feeds all of a process's event streams from one query, in rounds.

Streams at the same position share a reading and its bytes. The pause after a round grows with
its cost, so a crowd of streams gets its events in larger portions and delays no other request.
"""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC
from typing import NamedTuple

import structlog
from anyio import to_thread
from sse_starlette import ServerSentEvent

from pagemill_core.errors import Unavailable
from pagemill_core.ledger.jobs.event_reads import Position, read_events
from pagemill_core.postgres.database import Database, Row

log = structlog.get_logger()

SHARE_OF_TIME = 0.1
# About what it costs to wake one stream and write to its socket.
_WRITE_SECONDS = 0.0002
# A round without a notice covers for what Redis loses.
_LONGEST_WAIT_SECONDS = 1


class _Portion(NamedTuple):
    data: bytes = b""
    last_event: int = 0
    is_over: bool = True


class EventFeed:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._streams: Counter[str] = Counter()
        self._waiting: dict[asyncio.Future[_Portion], Position] = {}
        self._is_due = asyncio.Event()
        self._is_closed = False

    def stream_count(self) -> int:
        return sum(list(self._streams.values()))

    def notice(self, job_id: str) -> None:
        if job_id in self._streams:
            self._is_due.set()

    def close(self) -> None:
        self._is_closed = True
        for future in self._waiting:
            if not future.done():
                future.set_result(_Portion())

    async def follow(self, position: Position) -> AsyncIterator[bytes]:
        """Asks for a portion only when the last is sent, so a slow client holds just that one."""
        self._streams[position.job_id] += 1
        try:
            while not self._is_closed:
                portion = await self._next_portion(position)
                if portion.data:
                    yield portion.data
                if portion.is_over:
                    return
                position = position._replace(after=portion.last_event)
        finally:
            self._streams[position.job_id] -= 1
            if not self._streams[position.job_id]:
                del self._streams[position.job_id]

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                    await self._is_due.wait()
            self._is_due.clear()
            pause: float = _LONGEST_WAIT_SECONDS
            try:
                pause = await self._serve_round() * (1 / SHARE_OF_TIME - 1)
            except Unavailable:
                pass
            except Exception:
                log.exception("reading events failed")
            await asyncio.sleep(pause)

    async def _next_portion(self, position: Position) -> _Portion:
        future: asyncio.Future[_Portion] = asyncio.get_running_loop().create_future()
        self._waiting[future] = position
        self._is_due.set()
        try:
            return await future
        finally:
            del self._waiting[future]

    async def _serve_round(self) -> float:
        """Returns its cost in seconds."""
        # Not those that ask meanwhile: their job may have been retried since the query began.
        if not (waiting := dict(self._waiting)):
            return 0
        positions = list(dict.fromkeys(waiting.values()))
        portions, seconds = await to_thread.run_sync(self._read, positions)
        for future, position in waiting.items():
            if position in portions and not future.done():
                future.set_result(portions[position])
                seconds += _WRITE_SECONDS
        return seconds

    def _read(self, positions: Sequence[Position]) -> tuple[dict[Position, _Portion], float]:
        began = time.thread_time()
        portions = {
            position: _Portion(
                b"".join(_encode(position.job_id, event) for event in events),
                events[-1].number if events else position.after,
                is_over,
            )
            for position, (events, is_over) in read_events(self._database, positions).items()
        }
        return portions, time.thread_time() - began


def _encode(job_id: str, event: Row) -> bytes:
    data = {
        "type": event.type,
        "job_id": job_id,
        "page": event.page,
        "status": event.type.partition(".")[2],
        "reason": event.reason,
        "timestamp": event.at.astimezone(UTC).isoformat().replace("+00:00", "Z"),
    }
    if event.warnings:
        data["warnings"] = event.warnings
    sent = ServerSentEvent(json.dumps(data), event=event.type, id=str(event.number), sep="\n")
    return sent.encode()
