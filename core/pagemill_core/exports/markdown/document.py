"""A job as one markdown document. Each page opens with a marker that gives its fate."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.blocks import BESIDE_THE_JOB, FigureLink, blocks_markdown

MEDIA_TYPE = "text/markdown; charset=utf-8"


def markdown_document(
    pages: Iterable[JobPage], link: FigureLink = BESIDE_THE_JOB
) -> Iterator[bytes]:
    for page in pages:
        yield marked_page(page, link).encode()


def marked_page(job_page: JobPage, link: FigureLink = BESIDE_THE_JOB) -> str:
    summary, text = job_page.summary, page_markdown(job_page, link)
    code = summary.error and summary.error.code
    fate = {"succeeded": "", "failed": f" failed: {code}"}.get(summary.status, " cancelled")
    return f"<!-- page {summary.number}{fate} -->\n\n" + (f"{text}\n\n" if text else "")


def page_markdown(job_page: JobPage, link: FigureLink = BESIDE_THE_JOB) -> str:
    page = job_page.page
    return blocks_markdown(filterfalse(page.omits, page.blocks), link) if page else ""
