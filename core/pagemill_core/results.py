"""A job's pages, in order, as one markdown or JSON document. Memory holds one batch of pages."""

import gzip
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from pagemill_core.database import Database
from pagemill_core.ledger.job_reads import Ending, StoredPage, last_endings, list_pages
from pagemill_core.resources import Job, Page, PageText
from pagemill_core.storage import ObjectMissing, Storage

MARKDOWN_TYPE = "text/markdown; charset=utf-8"
JSON_TYPE = "application/json"

_BATCH = 200
_PARALLEL_READS = 8


def stored_text(text: PageText) -> bytes:
    """Compressed, since the blocks repeat the markdown."""
    return gzip.compress(text.model_dump_json().encode(), compresslevel=3, mtime=0)


def with_text(storage: Storage, page: StoredPage) -> Page:
    try:
        stored = page.result_key and storage.get(page.result_key)
    except ObjectMissing:
        number = page.summary.number
        raise ObjectMissing(
            f"The text of page {number} is no longer in storage. Unless the job was deleted, "
            f"retry it with `pages` set to {number}."
        ) from None
    text = PageText.model_validate_json(gzip.decompress(stored)) if stored else PageText()
    return Page.model_construct(**dict(page.summary), **dict(text))


def stored_pages(database: Database, job_row: int, total: int) -> Iterator[list[StoredPage]]:
    """All `total` of them, or ObjectMissing if the job is deleted on the way."""
    after = 0
    for left in range(total, 0, -_BATCH):
        batch = list_pages(database, job_row, after=after, limit=_BATCH)
        if len(batch) < min(left, _BATCH):
            raise ObjectMissing
        yield batch
        after = batch[-1].summary.number


def read_pages(database: Database, storage: Storage, job_row: int, total: int) -> Iterator[Page]:
    for batch in stored_pages(database, job_row, total):
        if len(batch) == 1:
            yield with_text(storage, batch[0])
            continue
        with ThreadPoolExecutor(_PARALLEL_READS) as reads:
            yield from reads.map(partial(with_text, storage), batch)


def page_markdown(page: Page, ending: Ending | None = None) -> bytes:
    """`ending` is how a page that a retry has reopened ended before."""
    status, code = ending or (page.status, page.error and page.error.code)
    fate = {"succeeded": "", "failed": f" failed: {code}"}.get(status, " cancelled")
    text = f"{page.markdown}\n\n" if page.markdown else ""
    return f"<!-- page {page.number}{fate} -->\n\n{text}".encode()


def markdown_from_pages(
    database: Database, storage: Storage, job_row: int, total: int, *, is_cancelled: bool
) -> Iterator[bytes]:
    """For a job without result objects: a small one, or one that was cancelled."""
    endings = cache(partial(last_endings, database, job_row))
    for page in read_pages(database, storage, job_row, total):
        # A cancelled job's pages may still be on their way to `cancelled`.
        is_reopened = page.status in ("pending", "running") and not is_cancelled
        yield page_markdown(page, endings().get(page.number) if is_reopened else None)


def json_array(pages: Iterable[Page]) -> Iterator[bytes]:
    yield b"["
    for index, page in enumerate(pages):
        yield (b",\n" if index else b"") + page.model_dump_json().encode()
    yield b"]"


def json_document(job: Job, pages_array: Iterable[bytes]) -> Iterator[bytes]:
    yield job.model_dump_json().removesuffix("}").encode() + b',"pages":'
    yield from pages_array
    yield b"}\n"
