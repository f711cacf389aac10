"""Looking at all of a job's pages, and mending those whose objects are lost."""

from collections.abc import Iterable, Iterator

from pagemill_core.document.stored import PageObject
from pagemill_core.document.written_pages import page_as_written
from pagemill_core.healing import is_whole, loss_of, losses_among
from pagemill_core.ledger.jobs.healing import Loss, record_losses
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.ledger.pages.page_reads import StoredPage
from pagemill_core.resources import Page
from pagemill_core.results import open_result, stored_pages
from pagemill_core.services import Services
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import ObjectLost
from pagemill_core.storage.object_keys import result_pages_key
from pagemill_core.storage.page_objects import read_lines, text_object
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.lifetime import despite_outages


def repair(services: Services, claim: StageClaim, cancellation: Cancellation) -> bool:
    """True if every page can now be read. Otherwise the claim has ended, and the job goes on."""
    database, storage = services.database, services.storage
    losses: dict[int, Loss] = {}
    in_result: dict[int, StoredPage] = {}
    for batch in stored_pages(database, claim.job_row, claim.pages_total):
        cancellation.raise_if_cancelled()
        for page, loss in losses_among(storage, batch):
            losses[loss.number] = loss
            if loss.is_text and page.revision < claim.revision:
                in_result[loss.number] = page
    metrics.PAGES_LOST.inc(len(losses))
    # The last result holds their text, which spares the model and needs no source.
    for copy in _pages_of_result(storage, claim) if in_result else ():
        cancellation.raise_if_cancelled()
        if (stored := in_result.get(copy.number)) and copy.markdown is not None:
            key, text = losses.pop(copy.number).key, page_as_written(copy.markdown, copy.blocks)
            storage.put(*text_object(key, PageObject(text, _has_lines(storage, key))))
            if remaining := loss_of(storage, stored):
                losses[copy.number] = remaining
    if losses:
        despite_outages(record_losses, database, claim, losses.values())
    return not losses


def _has_lines(storage: Storage, key: str) -> bool:
    try:
        read_lines(storage, key)
    except ObjectLost:
        return False
    return True


def _pages_of_result(storage: Storage, claim: StageClaim) -> Iterator[Page]:
    if claim.result and is_whole(storage, claim.result, key := result_pages_key(claim.result.key)):
        for line in _lines(open_result(storage, claim.result, key).chunks):
            yield Page.model_validate_json(line.strip(b"[],"))


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    yield rest
