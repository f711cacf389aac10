"""A job's pages, in order, as one markdown or JSON document. Memory holds one batch of pages."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pagemill_core.database import Database
from pagemill_core.ledger.job_reads import StoredPage, list_pages
from pagemill_core.resources import Job, Page, PageText
from pagemill_core.storage import Storage

MARKDOWN_TYPE = "text/markdown; charset=utf-8"
JSON_TYPE = "application/json"

FEW_PAGES = 8
"""A job this small has no stored array of its pages. That is part of the stored format."""

_BATCH = 200
_PARALLEL_READS = 8


def has_few_pages(job: Job) -> bool:
    return (job.page_counts.total or 0) <= FEW_PAGES


def with_text(storage: Storage, page: StoredPage) -> Page:
    stored = page.result_key and storage.get(page.result_key)
    text = PageText.model_validate_json(stored) if stored else PageText()
    return Page.model_construct(**dict(page.summary), **dict(text))


def stored_pages(database: Database, job_row: int) -> Iterator[list[StoredPage]]:
    after = 0
    while batch := list_pages(database, job_row, after=after, limit=_BATCH):
        yield batch
        if len(batch) < _BATCH:
            return
        after = batch[-1].summary.number


def read_pages(database: Database, storage: Storage, job_row: int) -> Iterator[Page]:
    with ThreadPoolExecutor(_PARALLEL_READS) as reads:
        for batch in stored_pages(database, job_row):
            each = reads.map if len(batch) > 1 else map
            yield from each(partial(with_text, storage), batch)


def page_markdown(page: Page) -> bytes:
    if page.status == "succeeded":
        marker = f"page {page.number}"
    elif page.error:
        marker = f"page {page.number} failed: {page.error.code}"
    else:
        # Also a page that a retry has reopened: the result shown is that of the cancelled job.
        marker = f"page {page.number} cancelled"
    text = f"{page.markdown}\n\n" if page.markdown else ""
    return f"<!-- {marker} -->\n\n{text}".encode()


def json_array(pages: Iterable[Page]) -> Iterator[bytes]:
    yield b"["
    for index, page in enumerate(pages):
        yield (b",\n" if index else b"") + page.model_dump_json().encode()
    yield b"]"


def json_document(job: Job, pages_array: Iterable[bytes]) -> Iterator[bytes]:
    yield job.model_dump_json().removesuffix("}").encode() + b',"pages":'
    yield from pages_array
    yield b"}\n"
