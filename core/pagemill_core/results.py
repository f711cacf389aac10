"""A job's pages, in order, as one markdown or JSON document. Memory holds one batch of pages."""

import gzip
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from pydantic import Field, ValidationError

from pagemill_core.errors import NoResult
from pagemill_core.ledger.jobs.healing import Loss
from pagemill_core.ledger.jobs.job_reads import (
    Ending,
    StoredPage,
    StoredResult,
    last_endings,
    list_pages,
)
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Job, Page, PageText
from pagemill_core.storage.bucket import Download, ObjectMissing, Storage
from pagemill_core.storage.checked_reads import (
    Damaged,
    ObjectLost,
    digest_of,
    open_checked,
    read_checked,
    read_jpeg,
)
from pagemill_core.storage.object_keys import figure_key

MARKDOWN_TYPE = "text/markdown; charset=utf-8"
JSON_TYPE = "application/json"
PAGE_TYPE = "application/gzip"
PARALLEL_READS = 8

_BATCH = 200


class StoredText(PageText):
    figure_digests: dict[str, str] = Field(default_factory=dict)


class PageLost(ObjectLost):
    def __init__(self, page: StoredPage, *, is_text: bool) -> None:
        assert page.result_key
        self.loss = Loss(page.summary.number, page.result_key, is_text)
        super().__init__(f"{'The text' if is_text else 'A figure'} of page {page.summary.number}")


def stored_text(text: PageText, figures: Mapping[str, bytes] | None = None) -> bytes:
    """Compressed, since the blocks repeat the markdown. That also gives it a checksum."""
    digests = {name: digest_of(image) for name, image in (figures or {}).items()}
    stored = StoredText.model_construct(
        markdown=text.markdown, blocks=text.blocks, figure_digests=digests
    )
    return gzip.compress(stored.model_dump_json().encode(), compresslevel=3, mtime=0)


def read_text(storage: Storage, key: str) -> StoredText:
    def decode(data: bytes) -> StoredText:
        try:
            return StoredText.model_validate_json(gzip.decompress(data))
        except (gzip.BadGzipFile, EOFError, zlib.error, ValidationError):
            raise Damaged from None

    return read_checked(storage, key, decode)


def with_text(storage: Storage, page: StoredPage) -> Page:
    text = _text_of(storage, page)
    return Page.model_construct(**dict(page.summary), markdown=text.markdown, blocks=text.blocks)


def _text_of(storage: Storage, page: StoredPage) -> StoredText:
    if page.is_lost and page.summary.status not in ("failed", "cancelled"):
        raise PageLost(page, is_text=True)
    if page.is_lost or page.result_key is None:
        return StoredText()
    try:
        return read_text(storage, page.result_key)
    except ObjectLost:
        raise PageLost(page, is_text=True) from None


def read_figures(storage: Storage, page: StoredPage, names: Collection[str]) -> Iterator[bytes]:
    """Raises NoResult for one that is lost for good."""
    digests = _text_of(storage, page).figure_digests if names else {}
    for name in names:
        assert page.result_key
        try:
            yield read_jpeg(storage, figure_key(page.result_key, name), digests.get(name))
        except ObjectLost:
            if page.may_heal_figures:
                raise PageLost(page, is_text=False) from None
            why = page.summary.retry_error or page.summary.error
            raise NoResult(
                f"The figure {name} was lost from storage, and could not be cut out again. "
                + (why.detail if why else f"Retry page {page.summary.number}.")
            ) from None


def open_result(storage: Storage, result: StoredResult, key: str) -> Download:
    return open_checked(storage, key, result.checksums.get(key))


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
        with ThreadPoolExecutor(PARALLEL_READS) as reads:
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
