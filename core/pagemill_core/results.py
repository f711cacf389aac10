"""From a job's stored pages to what the exports take. Memory holds a few pages."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import TypeVar

from pagemill_core.document.page import Page
from pagemill_core.document.stored import LinesObject, PageObject
from pagemill_core.errors import NoResult
from pagemill_core.export_names import NEED_PLACES
from pagemill_core.exports.job_page import JobPage
from pagemill_core.ledger.jobs.healing import Loss
from pagemill_core.ledger.jobs.job_reads import StoredResult
from pagemill_core.ledger.pages.page_reads import StoredPage, last_endings, list_pages
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Reason
from pagemill_core.storage import page_objects
from pagemill_core.storage.bucket import Download, Storage
from pagemill_core.storage.checked_reads import ObjectLost, open_checked
from pagemill_core.storage.errors import ObjectMissing
from pagemill_core.structure.document import structured

PARALLEL_READS = 8

_BATCH = 200

Value = TypeVar("Value")


class PageLost(ObjectLost):
    def __init__(self, page: StoredPage, what: str = "The text") -> None:
        assert page.result_key
        self.loss = Loss(page.summary.number, page.result_key, is_text=what == "The text")
        super().__init__(f"{what} of page {page.summary.number}")


def read_pages(database: Database, storage: Storage, job_row: int, total: int) -> Iterator[JobPage]:
    """As parts of one document."""
    return structured(_in_order(partial(read_page, storage), database, job_row, total))


def placed_pages(
    database: Database, storage: Storage, job_row: int, total: int
) -> Iterator[tuple[StoredPage, Page | None]]:
    """Each as it was read alone, with its words' places."""

    def read(stored: StoredPage) -> tuple[StoredPage, Page | None]:
        text, lines = _text_of(storage, stored), LinesObject()
        with suppress(NoResult):  # Lost for good, which the page's `retry_error` says.
            lines = _lines_of(storage, stored, text)
        return stored, replace(text.page, placed=lines.placed) if text else None

    return _in_order(read, database, job_row, total)


def pages_for(
    export: str, database: Database, storage: Storage, job_row: int, total: int
) -> Iterator[JobPage]:
    if export not in NEED_PLACES:
        return read_pages(database, storage, job_row, total)
    pages = placed_pages(database, storage, job_row, total)
    return (JobPage(stored.summary, page) for stored, page in pages)


def _in_order(
    read: Callable[[StoredPage], Value], database: Database, job_row: int, total: int
) -> Iterator[Value]:
    pages = chain.from_iterable(stored_pages(database, job_row, total))
    if total == 1:
        yield from map(read, pages)
        return
    with ThreadPoolExecutor(PARALLEL_READS) as reads:
        ahead: deque[Future[Value]] = deque()
        for page in pages:
            ahead.append(reads.submit(read, page))
            if len(ahead) > PARALLEL_READS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def stored_pages(database: Database, job_row: int, total: int) -> Iterator[list[StoredPage]]:
    """All `total` of them, or ObjectMissing if the job is deleted on the way."""
    after = 0
    for left in range(total, 0, -_BATCH):
        batch = list_pages(database, job_row, after=after, limit=_BATCH)
        if len(batch) < min(left, _BATCH):
            raise ObjectMissing
        yield batch
        after = batch[-1].summary.number


def as_they_last_ended(
    database: Database, job_row: int, pages: Iterable[JobPage]
) -> Iterator[JobPage]:
    """A page that a retry has reopened shows its earlier fate, as it shows its earlier text."""
    endings = cache(partial(last_endings, database, job_row))
    for summary, page in pages:
        if summary.status in ("pending", "running") and (ending := endings().get(summary.number)):
            error = Reason(code=ending.error_code or "", detail="")
            summary = summary.model_copy(update={"status": ending.status, "error": error})
        yield JobPage(summary, page)


def read_page(storage: Storage, stored: StoredPage) -> JobPage:
    text = _text_of(storage, stored)
    return JobPage(stored.summary, text.page if text else None)


def read_lines(storage: Storage, stored: StoredPage) -> LinesObject:
    """Raises NoResult if they are lost for good."""
    return _lines_of(storage, stored, _text_of(storage, stored))


def _lines_of(storage: Storage, stored: StoredPage, text: PageObject | None) -> LinesObject:
    if not (text and text.has_lines and stored.result_key):
        return LinesObject()
    with _made_again_if_lost(stored, "The list of lines"):
        return page_objects.read_lines(storage, stored.result_key)


def read_figures(storage: Storage, stored: StoredPage, names: Collection[str]) -> Iterator[bytes]:
    """Raises NoResult for one that is lost for good."""
    text = _text_of(storage, stored) if names else None
    digests = text.figure_digests if text else {}
    for name in names:
        assert stored.result_key
        with _made_again_if_lost(stored, f"The figure {name}"):
            image = page_objects.read_figure(storage, stored.result_key, name, digests)
        yield image


def open_result(storage: Storage, result: StoredResult, key: str) -> Download:
    return open_checked(storage, key, result.checksums.get(key))


def _text_of(storage: Storage, stored: StoredPage) -> PageObject | None:
    if stored.is_lost and stored.summary.status not in ("failed", "cancelled"):
        raise PageLost(stored)
    if stored.is_lost or stored.result_key is None:
        return None
    try:
        return page_objects.read_text(storage, stored.result_key)
    except ObjectLost:
        raise PageLost(stored) from None


@contextmanager
def _made_again_if_lost(stored: StoredPage, what: str) -> Iterator[None]:
    try:
        yield
    except ObjectLost:
        if stored.may_heal_extras:
            raise PageLost(stored, what) from None
        why = stored.summary.retry_error or stored.summary.error
        raise NoResult(
            f"{what} was lost from storage, and could not be made again. "
            + (why.detail if why else f"Retry page {stored.summary.number}.")
        ) from None
