"""A job that one request waits for. It gives every page, or an error that says why not."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, suppress
from itertools import takewhile
from time import monotonic
from typing import Annotated

import anyio
from anyio import to_thread
from fastapi import Depends, Header
from starlette.requests import ClientDisconnect

from pagemill_api.context import Context, RequestContext
from pagemill_api.healing import read_ahead
from pagemill_api.protocols.failures import changed_meanwhile, job_failure, page_failure
from pagemill_api.streamed_reply import StreamedReply
from pagemill_core import results
from pagemill_core.errors import (
    Healing,
    InvalidState,
    NotFound,
    NotReady,
    RenderFailed,
    Unavailable,
)
from pagemill_core.exports import json
from pagemill_core.exports.job_page import JobPage
from pagemill_core.healing import reporting_losses
from pagemill_core.ledger.jobs import job_controls, job_reads
from pagemill_core.ledger.pages import page_reads
from pagemill_core.resources import Fields, Job, PageSummary
from pagemill_core.storage.checked_reads import ObjectLost
from pagemill_core.storage.errors import ObjectMissing
from pagemill_core.storage.field_objects import read_fields

JOB_HEADER = "Pagemill-Job"
WARNED_HEADER = "Pagemill-Warned-Pages"
WARNED_FIELDS_HEADER = "Pagemill-Warned-Fields"
OWN_HEADERS = JOB_HEADER, WARNED_HEADER, WARNED_FIELDS_HEADER
# Under the 300 s after which clients give up, so that they hear the reason.
STALL_SECONDS = 240
_STALL_HEADER = Header(
    alias="Pagemill-Stall-Timeout",
    ge=0,
    le=3600,
    description="Seconds for which the job may lack a worker before the request fails.",
)
# A change wakes a request at once. This is for what makes no event, such as a lost worker.
_LOOK_SECONDS = 10
_PAGES_AT_A_LOOK = 32


class Conversion:
    """Call `follow` first. While it waits, it holds no thread and no database connection."""

    def __init__(self, context: Context, stall_seconds: float) -> None:
        self.context, self._stall_seconds = context, stall_seconds
        self._database, self._storage = context.database, context.storage
        self.headers: dict[str, str] = {}
        self._exits = ExitStack()
        self._owns_job = self._spares_parts = False
        self._stalled_since: float | None = None

    async def follow(self, job_id: str, *, outlives_request: bool = False) -> None:
        self._job_id = self.headers[JOB_HEADER] = job_id
        self.context.audit(202, job=job_id)
        self._owns_job = not outlives_request
        self._waiter = self._exits.enter_context(self.context.watch.watching(job_id))
        self._stored = await to_thread.run_sync(self.context.find_job, self._job_id)

    @property
    def job(self) -> Job:
        """As last seen."""
        return self._stored.job

    async def whole(self, *, spares_parts: bool = False) -> Iterator[JobPage]:
        """Waits for the job to succeed. The pages are to be read on a thread.

        If it `spares_parts`, a file inside a container that cannot be opened fails alone.
        """
        self._spares_parts = spares_parts
        # The body has been read, so the only message left to come is that the client has gone.
        disconnect = asyncio.ensure_future(self.context.request.receive())
        disconnect.add_done_callback(lambda _: self._waiter.woken.set())
        try:
            while True:
                if self.job.is_final:
                    with suppress(Healing):
                        return await to_thread.run_sync(self._begin_pages)
                else:
                    await self._sleep()
                if disconnect.done():
                    raise ClientDisconnect
                with suppress(Unavailable):
                    self._stored = await to_thread.run_sync(self.context.find_job, self._job_id)
        finally:
            disconnect.cancel()

    async def as_they_finish(self) -> AsyncIterator[JobPage | None]:
        """The pages in order, and None whenever it has been quiet for a while."""
        last_number, given, spoke_at = 0, 0, monotonic()
        while given != self.job.page_counts.total:
            pages = []
            with suppress(Unavailable):
                pages = await to_thread.run_sync(self._next_pages, last_number)
            for page in pages:
                yield page
                last_number, given, spoke_at = page.summary.number, given + 1, monotonic()
            if not pages:
                await self._sleep()
            if monotonic() - spoke_at >= _LOOK_SECONDS - 1:
                yield None
                spoke_at = monotonic()
        # Every page is in, so the job is left to be assembled.
        self._owns_job = False

    def figure(self, number: int, name: str) -> bytes | None:
        stored = page_reads.find_page(self._database, self._stored.row, number)
        if not (stored.result_key and name in stored.figures):
            return None
        with reporting_losses(self._database, self._stored):
            (image,) = results.read_figures(self._storage, stored, [name])
        return image

    def fields(self) -> Fields | None:
        """On a thread, once the job is whole."""
        with reporting_losses(self._database, self._stored):
            key = self._stored.fields_key
            return read_fields(self._storage, key) if key else None

    def reply(self, body: Iterator[bytes]) -> StreamedReply:
        headers = self.headers | {WARNED_HEADER: str(self.job.page_counts.warned)}
        return StreamedReply(body, 200, headers, json.MEDIA_TYPE)

    async def close(self) -> None:
        self._exits.close()
        if self._owns_job:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._cancel_unless_final)

    def _begin_pages(self) -> Iterator[JobPage]:
        if self.job.status != "succeeded" and not self._lacks_only_parts():
            raise job_failure(self._database, self._stored)
        return read_ahead(self._database, self._stored, self._all_pages())

    def _lacks_only_parts(self) -> bool:
        counts = self.job.page_counts
        if self.job.status != "partial" or counts.cancelled:
            return False
        which = {"after": 0, "limit": counts.failed}
        failed = page_reads.list_pages(self._database, self._stored.row, status="failed", **which)
        return all(self._is_spared(page.summary) for page in failed)

    def _is_spared(self, page: PageSummary) -> bool:
        is_unopened = page.error is not None and page.error.code == RenderFailed.code
        return self._spares_parts and bool(page.part) and is_unopened

    def _all_pages(self) -> Iterator[JobPage]:
        total = self.job.page_counts.total or 0
        try:
            for page in results.read_pages(self._database, self._storage, self._stored.row, total):
                if page.summary.status != "succeeded" and not self._is_spared(page.summary):
                    raise changed_meanwhile(self.job)
                yield page
        except ObjectLost:
            raise
        except ObjectMissing:
            raise changed_meanwhile(self.job) from None

    def _next_pages(self, after: int) -> list[JobPage]:
        # The event, the job, then its pages: whatever changes in between wakes the waiter again.
        progress = job_reads.job_progress(self._database, [self._job_id]).get(self._job_id)
        self._waiter.seen_event = progress.last_event if progress else 0
        self._stored = stored = self.context.find_job(self._job_id)
        ahead = page_reads.list_pages(
            self._database, stored.row, after=after, limit=_PAGES_AT_A_LOOK
        )
        if ready := list(takewhile(lambda page: page.summary.status == "succeeded", ahead)):
            # Healing is an Unavailable, which the caller waits out.
            with reporting_losses(self._database, stored):
                return [results.read_page(self._storage, page) for page in ready]
        if stored.is_final:
            raise job_failure(self._database, stored)
        if ahead and ahead[0].summary.status == "failed":
            raise page_failure(stored.job, [ahead[0].summary])
        return []

    async def _sleep(self) -> None:
        if self.context.watch.is_closing:
            raise Unavailable("This API process is stopping. Send the request again.")
        seconds: float = _LOOK_SECONDS
        if reason := self.job.waiting_for:
            self._stalled_since = self._stalled_since or monotonic()
            seconds = min(seconds, self._stalled_since + self._stall_seconds - monotonic())
            if seconds <= 0:
                raise NotReady(
                    f"{self._job_id} has not moved for {self._stall_seconds:g} s ({reason.code}). "
                    f"{reason.detail} Send the request again later, or tell the operator."
                )
        else:
            self._stalled_since = None
        await self._waiter.sleep(seconds)

    def _cancel_unless_final(self) -> None:
        retention_days = self.context.settings.retention_days
        with suppress(InvalidState, NotFound, Unavailable):
            if not (stored := self.context.find_job(self._job_id)).is_final:
                job_controls.cancel_job(self._database, stored.row, retention_days=retention_days)


async def _conversion(
    context: RequestContext, stall_seconds: Annotated[float, _STALL_HEADER] = STALL_SECONDS
) -> AsyncIterator[Conversion]:
    conversion = Conversion(context, stall_seconds)
    try:
        yield conversion
    finally:
        await conversion.close()


RequestConversion = Annotated[Conversion, Depends(_conversion)]
"""Closed when the reply has ended, in whatever way."""
