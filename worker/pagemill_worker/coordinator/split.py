"""Opening a document, to give each selected page its row."""

from pagemill_core.errors import FetchFailed, TooManyPages
from pagemill_core.ledger.stages import StageClaim, record_split
from pagemill_core.page_ranges import select_pages
from pagemill_core.services import Services
from pagemill_core.storage import ObjectMissing
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.local_documents import LocalDocuments


def split(services: Services, documents: LocalDocuments, claim: StageClaim) -> None:
    assert claim.source
    try:
        with documents.open(claim.source, claim.sealed_password) as document:
            page_count = documents.decoder.count_pages(document)
    except ObjectMissing:
        raise FetchFailed("The document is no longer in storage. Submit it again.") from None
    runs = select_pages(claim.page_selection, page_count)
    selected, limit = sum(map(len, runs)), services.settings.max_pages
    if selected > limit:
        raise TooManyPages(
            f"The job has {selected:,} pages, and the limit is {limit:,}. "
            "Submit it in parts with the `pages` option."
        )
    despite_outages(lambda: record_split(services.database, claim, runs))
