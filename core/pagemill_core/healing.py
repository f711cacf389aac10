"""From a read that meets a lost object to the job's healing."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import structlog

from pagemill_core import results
from pagemill_core.checked_reads import ObjectLost
from pagemill_core.database import Database
from pagemill_core.errors import Healing, NoResult
from pagemill_core.ledger.healing import MOST_HEALINGS, Loss, heal_afresh, report_loss
from pagemill_core.ledger.job_reads import StoredJob, StoredPage, StoredResult
from pagemill_core.object_keys import result_pages_key
from pagemill_core.results import PageLost
from pagemill_core.services import Services
from pagemill_core.storage import Storage

log = structlog.get_logger()


@contextmanager
def reporting_losses(database: Database, stored: StoredJob) -> Iterator[None]:
    """Around reads of the job's objects. A loss sets the healing going, and raises Healing."""
    job = stored.job
    try:
        yield
    except ObjectLost as lost:
        what, loss = (str(lost), lost.loss) if isinstance(lost, PageLost) else ("The result", None)
        if not report_loss(database, stored.row, job.revision, loss):
            raise NoResult(
                f"{what} was lost from storage, and the job has been healed {MOST_HEALINGS} times "
                "already. The operator should look at the store; then retry the job."
            ) from None
        log.warning("object lost", job=job.id, object=what)
        raise Healing(
            f"{what} was lost from storage, and is being made again. "
            f"Wait for {job.id} to end, and read it again."
        ) from None


def reported(
    database: Database, stored: StoredJob, pieces: Iterable[results.Piece]
) -> Iterator[results.Piece]:
    """For a reply that has begun, and can only be broken off. The next one is whole."""
    with reporting_losses(database, stored):
        yield from pieces


def heal_if_damaged(services: Services, stored: StoredJob) -> bool:
    """For a retry of a succeeded job that names no pages. Reads all its objects."""
    if stored.job.status != "succeeded":
        return False
    database, storage, result = services.database, services.storage, stored.result
    keys = (result.key, result_pages_key(result.key)) if result else ()
    if all(result and is_whole(storage, result, key) for key in keys) and not any(
        find_losses(database, storage, stored.row, stored.job.page_counts.succeeded)
    ):
        return False
    heal_afresh(database, stored.row)
    return True


def is_whole(storage: Storage, result: StoredResult, key: str) -> bool:
    try:
        for _ in results.open_result(storage, result, key).chunks:
            pass
    except ObjectLost:
        return False
    return True


def find_losses(
    database: Database, storage: Storage, job_row: int, total: int
) -> Iterator[list[tuple[StoredPage, Loss]]]:
    """For each batch of the job's pages, those whose text or figures are lost."""
    for batch in results.stored_pages(database, job_row, total):
        with ThreadPoolExecutor(results.PARALLEL_READS) as reads:
            found = list(reads.map(partial(loss_of, storage), batch))
        yield [(page, loss) for page, loss in zip(batch, found, strict=True) if loss]


def loss_of(storage: Storage, page: StoredPage) -> Loss | None:
    try:
        results.with_text(storage, page)
        for _ in results.read_figures(storage, page, page.figures if page.may_heal_figures else ()):
            pass
    except PageLost as lost:
        return lost.loss
    return None
