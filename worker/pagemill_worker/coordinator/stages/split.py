"""Opening a document, to give each selected page its row."""

from collections.abc import Sequence

from pagemill_core.document.parts import Part
from pagemill_core.errors import TooManyPages
from pagemill_core.export_names import export_names
from pagemill_core.ledger.jobs.stages import StageClaim, postpone, record_split
from pagemill_core.ledger.jobs.waiting_for import record_setback
from pagemill_core.ledger.tenants.waiting_limit import held_back, reserve_pages
from pagemill_core.page_ranges import select_pages
from pagemill_core.services import Services
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.contents import list_parts
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.local_documents import LocalDocuments

# A held job is made due as soon as there is room. This is only for a release that is missed.
_HELD_SECONDS = 3600


def split(
    services: Services, documents: LocalDocuments, claim: StageClaim, cancellation: Cancellation
) -> None:
    assert claim.source
    most_bytes = 2 * services.settings.max_document_bytes
    with documents.open(claim.source, claim.sealed_password, claim.job_row) as document:
        parts = list_parts(documents.decoder, document, cancellation, most_bytes=most_bytes)
    runs = select_pages(claim.page_selection, sum(part.pages for part in parts))
    selected, limit = sum(map(len, runs)), services.settings.max_pages
    if selected > limit:
        raise TooManyPages(
            f"The job has {selected:,} pages, and the limit is {limit:,}. "
            "Submit it in parts with the `pages` option."
        )
    # qpdf holds every object of a PDF until it has saved it.
    limit = services.settings.max_pdf_export_pages
    if "pdf" in export_names(claim.exports) and selected > limit:
        raise TooManyPages(
            f"The job has {selected:,} pages, and the limit for a searchable PDF is {limit:,}. "
            "Submit it in parts with the `pages` option, or without that export."
        )
    limit = services.settings.max_extraction_pages
    if claim.schema and selected > limit:
        raise TooManyPages(
            f"The job has {selected:,} pages, and the limit with a `schema` is {limit:,}. "
            "Choose the pages that hold the fields with the `pages` option."
        )
    despite_outages(_split_or_hold, services, claim, runs, parts)


def _split_or_hold(
    services: Services, claim: StageClaim, runs: Sequence[range], parts: Sequence[Part]
) -> None:
    database, limit = (
        services.database,
        claim.max_waiting_pages or services.settings.max_waiting_pages,
    )
    if record_split(database, claim, runs, parts, limit=limit):
        return
    pages = sum(map(len, runs))
    if reserve_pages(database, claim.job_row, claim.fence, pages, limit=limit):
        record_split(database, claim, runs, parts)
    else:
        reason = held_back(f"This job's pages ({pages:,})")
        record_setback(database, claim.job_row, reason, delay=_HELD_SECONDS)
        postpone(database, claim, delay=_HELD_SECONDS, is_failure=False)
