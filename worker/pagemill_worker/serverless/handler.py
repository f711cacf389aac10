"""A RunPod job, from its input to its reply. The pages of all jobs share the server's slots."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from pagemill_core.document.parts import Part
from pagemill_core.errors import PagemillError, TooManyPages
from pagemill_core.page_options import PageOptions
from pagemill_core.page_ranges import select_pages
from pagemill_core.settings import ReadingSettings
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.cores import usable_cores
from pagemill_worker.decoding.contents import list_parts
from pagemill_worker.decoding.interface import Document
from pagemill_worker.page_worker.sidecar_link import SidecarLink
from pagemill_worker.page_worker.tesseract_supply import TesseractSupply
from pagemill_worker.page_worker.worker import pages_at_once
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.reading.page_run import PageRun
from pagemill_worker.runtime.local_documents import new_decoder
from pagemill_worker.serverless.job_input import JobInput
from pagemill_worker.serverless.page_reader import PageReader
from pagemill_worker.serverless.reply import ReadPage, reply_of


class Handler:
    def __init__(self, profile: Profile, sidecar: SidecarLink, settings: ReadingSettings) -> None:
        self._profile, self._settings = profile, settings
        self._reader, self._tesseract = PageReader(profile, sidecar, settings), TesseractSupply()
        self.pages_at_once = pages_at_once(self._reader.client.slots.size)
        renderers = settings.render_processes or max(2, min(usable_cores() + 1, 8))
        self._decoder = new_decoder(settings, renderers)
        self._job_threads = ThreadPoolExecutor(self.pages_at_once, "job")
        self._page_threads = ThreadPoolExecutor(self.pages_at_once, "page")

    async def handle(self, job: dict[str, Any]) -> dict[str, Any]:
        cancellation, loop = Cancellation(), asyncio.get_running_loop()
        try:
            given = job.get("input")
            return await loop.run_in_executor(self._job_threads, self._run, given, cancellation)
        except PagemillError as error:
            return {"error": f"{error.code}: {error.detail}"}
        finally:
            cancellation.cancel()

    def close(self) -> None:
        self._decoder.close()

    def _run(self, given: Any, cancellation: Cancellation) -> dict[str, Any]:
        began, settings = time.monotonic(), self._settings
        asked = JobInput.parse(given, self._profile, settings)
        options = asked.page_options()
        with asked.document(settings, cancellation) as document:
            most_bytes = 2 * settings.max_document_bytes
            parts = list_parts(self._decoder, document, cancellation, most_bytes=most_bytes)
            runs = select_pages(asked.pages, sum(part.pages for part in parts))
            if (count := sum(map(len, runs))) > settings.max_pages:
                raise TooManyPages(f"{count:,} pages are past the limit of {settings.max_pages:,}.")

            def read(page: tuple[int, Part, Document]) -> ReadPage:
                return self._page_threads.submit(self._read, *page, options, cancellation).result()

            # Each job queues only so many pages, so a short one does not wait for all of a book.
            with ThreadPoolExecutor(self.pages_at_once) as queueing:
                pages = list(queueing.map(read, _pages(document, parts, runs)))
        return reply_of(pages, self._profile.name, time.monotonic() - began)

    def _read(
        self, number: int, part: Part, file: Document, options: PageOptions, stop: Cancellation
    ) -> ReadPage:
        began, client = time.monotonic(), self._reader.client
        with stop.branch() as own:
            run = PageRun(self._profile, self._decoder, client, file, number, options, own)
            had_tesseract, outcome = self._tesseract.has_it, self._reader.read(run)
            if self._tesseract.provide_for(outcome.page, options, had_it=had_tesseract):
                outcome = self._reader.read(run)
        return ReadPage(number, part.name, outcome, run.meter.usage, time.monotonic() - began)


def _pages(
    document: Document, parts: Sequence[Part], runs: Sequence[range]
) -> Iterator[tuple[int, Part, Document]]:
    before = 0
    for part in parts:
        for run in runs:
            for number in range(max(run.start, before + 1), min(run.stop, before + part.pages + 1)):
                within = number - before - part.is_unopened if part.member else None
                yield number, part, replace(document, member=part.member, page=within)
        before += part.pages
