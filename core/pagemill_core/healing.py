"""From a read that meets a lost object to the job's healing."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import structlog

from pagemill_core import results
from pagemill_core.errors import Healing, NoResult
from pagemill_core.ledger.jobs.healing import MOST_HEALINGS, Loss, heal_afresh, report_loss
from pagemill_core.ledger.jobs.job_reads import StoredJob, StoredResult
from pagemill_core.ledger.pages.page_reads import StoredPage
from pagemill_core.postgres.database import Database
from pagemill_core.results import PageLost
from pagemill_core.services import Services
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import ObjectLost
from pagemill_core.storage.field_objects import read_fields
from pagemill_core.storage.object_keys import result_pages_key

log = structlog.get_logger()

Piece = TypeVar("Piece")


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


def reported(database: Database, stored: StoredJob, pieces: Iterable[Piece]) -> Iterator[Piece]:
    """For a reply that has begun, and can only be broken off. The next one is whole."""
    with reporting_losses(database, stored):
        yield from pieces


def heal_if_damaged(services: Services, stored: StoredJob) -> bool:
    """For a retry of a succeeded job that names no pages. Reads all its objects."""
    if stored.job.status != "succeeded" or not _is_damaged(services, stored):
        return False
    heal_afresh(services.database, stored.row)
    return True


def _is_damaged(services: Services, stored: StoredJob) -> bool:
    database, storage, result = services.database, services.storage, stored.result
    keys = {result.key, result_pages_key(result.key), *result.checksums} if result else ()
    if result and not all(is_whole(storage, result, key) for key in keys):
        return True
    return are_fields_lost(storage, stored.fields_key) or any(
        losses_among(storage, [replace(page, may_heal_extras=True) for page in batch])
        for batch in results.stored_pages(database, stored.row, stored.job.page_counts.succeeded)
    )


def is_whole(storage: Storage, result: StoredResult, key: str) -> bool:
    try:
        for _ in results.open_result(storage, result, key).chunks:
            pass
    except ObjectLost:
        return False
    return True


def are_fields_lost(storage: Storage, key: str | None) -> bool:
    try:
        if key:
            read_fields(storage, key)
    except ObjectLost:
        return True
    return False


def losses_among(storage: Storage, pages: Sequence[StoredPage]) -> list[tuple[StoredPage, Loss]]:
    """The pages whose text, lines or figures are lost."""
    with ThreadPoolExecutor(results.PARALLEL_READS) as reads:
        found = list(reads.map(partial(loss_of, storage), pages))
    return [(page, loss) for page, loss in zip(pages, found, strict=True) if loss]


def loss_of(storage: Storage, page: StoredPage) -> Loss | None:
    try:
        results.read_page(storage, page)
        if page.may_heal_extras:
            results.read_lines(storage, page)
            for _ in results.read_figures(storage, page, page.figures):
                pass
    except PageLost as lost:
        return lost.loss
    return None
