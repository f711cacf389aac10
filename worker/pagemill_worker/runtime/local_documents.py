"""A job's document as a file on this node, and the processes that may open it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from pagemill_core.ledger.jobs.job_reads import jobs_with_pages_left, large_sources_with_jobs
from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.previews import PreviewClaim
from pagemill_core.services import Services
from pagemill_core.settings import ReadingSettings
from pagemill_core.storage.sources import StoredSource
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.runtime.lifetime import Repeater
from pagemill_worker.runtime.source_cache import SourceCache


def new_decoder(settings: ReadingSettings, processes: int) -> Decoder:
    return Decoder(
        processes,
        timeout_seconds=settings.render_timeout_seconds,
        memory_bytes=settings.render_memory_bytes,
        max_megapixels=settings.max_megapixels,
    )


class LocalDocuments:
    def __init__(self, services: Services, processes: int) -> None:
        settings = services.settings
        self.decoder = new_decoder(settings, processes)
        self._vault = services.vault
        self._cache = SourceCache(services.storage, settings.cache_dir, settings.source_cache_bytes)
        self._database = services.database
        self._sweeper = Repeater("source cache", 1, self._sweep)

    @contextmanager
    def open(
        self, source: StoredSource, sealed_password: bytes | None, job_row: int | None = None
    ) -> Iterator[Document]:
        password = self._vault.open(sealed_password) if sealed_password else None
        with self._cache.holding(source, job_row) as path:
            yield Document(path, source.media_type, password)

    @contextmanager
    def open_page(
        self, claim: PageClaim | PreviewClaim, job_row: int | None = None
    ) -> Iterator[Document]:
        with self.open(claim.source, claim.sealed_password, job_row) as document:
            yield replace(document, member=claim.place.member, page=claim.place.page)

    def _sweep(self) -> None:
        try:
            self._cache.keep_awaited(partial(jobs_with_pages_left, self._database))
        finally:
            self._cache.sweep(partial(large_sources_with_jobs, self._database))

    def close(self) -> None:
        self._sweeper.stop()
        self.decoder.close()
        self._cache.clear()
