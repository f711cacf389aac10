"""The searchable PDF. Whatever goes wrong with it costs the export, and never the job."""

import pickle
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog

from pagemill_core.errors import ExportFailed, PagemillError, Unavailable
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.resources import Export, Reason
from pagemill_core.results import placed_pages
from pagemill_core.services import Services
from pagemill_core.storage.bucket import CHUNK_BYTES
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.interface import PageToExport
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.decoding.scratch import scratch_file
from pagemill_worker.runtime.local_documents import LocalDocuments, new_decoder

log = structlog.get_logger()

PROCESSES = 2
SECONDS_A_PAGE = 3


@dataclass(frozen=True, slots=True)
class WrittenPdf:
    report: Export
    path: Path | None = None

    def chunks(self) -> Iterator[bytes]:
        assert self.path
        with self.path.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")


class PdfExporter:
    """Its processes start when they are first needed, and hold up no split."""

    def __init__(self, services: Services, documents: LocalDocuments) -> None:
        self._services, self._documents = services, documents
        self._decoder: Decoder | None = None
        self._starting = threading.Lock()

    @contextmanager
    def written(self, claim: StageClaim, cancellation: Cancellation) -> Iterator[WrittenPdf]:
        with ExitStack() as files:
            try:
                written = self._write(claim, cancellation, files)
            except Unavailable:
                raise
            except PagemillError as error:
                log.warning("export failed", reason=error.detail)
                reason = Reason(code=ExportFailed.code, detail=error.sentence)
                written = WrittenPdf(Export(format="pdf", error=reason))
            yield written

    def close(self) -> None:
        if self._decoder:
            self._decoder.close()

    def _write(self, claim: StageClaim, cancellation: Cancellation, files: ExitStack) -> WrittenPdf:
        assert claim.source
        services, settings = self._services, self._services.settings
        with self._starting:
            decoder = self._decoder = self._decoder or new_decoder(settings, PROCESSES)
        with self._documents.open(claim.source, claim.sealed_password) as document:
            plan, target = (files.enter_context(scratch_file(document.path)) for _ in range(2))
            pages = placed_pages(
                services.database, services.storage, claim.job_row, claim.pages_total
            )
            for stored, page in pages:
                cancellation.raise_if_cancelled()
                summary, lines = stored.summary, page.placed if page else ()
                is_read = summary.status == "succeeded" and bool(
                    lines or not (page and page.blocks)
                )
                facts = summary.number, *stored.place, summary.rotation, lines, is_read
                pickle.dump(PageToExport(*facts), plan)
            plan.flush()
            seconds = settings.render_timeout_seconds + SECONDS_A_PAGE * claim.pages_total
            findings = decoder.write_pdf(document, Path(plan.name), Path(target.name), seconds)
        return WrittenPdf(Export(format="pdf", findings=findings), Path(target.name))
