"""A job as one markdown document. Each page opens with a marker that gives its fate."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.blocks import blocks_markdown

MEDIA_TYPE = "text/markdown; charset=utf-8"


def markdown_document(pages: Iterable[JobPage]) -> Iterator[bytes]:
    for page in pages:
        yield marked_page(page).encode()


def marked_page(job_page: JobPage) -> str:
    summary, text = job_page.summary, page_markdown(job_page)
    code = summary.error and summary.error.code
    fate = {"succeeded": "", "failed": f" failed: {code}"}.get(summary.status, " cancelled")
    return f"<!-- page {summary.number}{fate} -->\n\n" + (f"{text}\n\n" if text else "")


def page_markdown(job_page: JobPage) -> str:
    page = job_page.page
    return blocks_markdown(filterfalse(page.omits, page.blocks)) if page else ""
