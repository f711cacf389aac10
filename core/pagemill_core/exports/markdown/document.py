"""A job as one markdown document. Each page opens with a marker that gives its fate.

The name of its file within a container, and its warnings, follow the marker.
"""

import html
from collections.abc import Iterable, Iterator
from itertools import filterfalse

from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.blocks import blocks_markdown
from pagemill_core.exports.markdown.escape import printable

MEDIA_TYPE = "text/markdown; charset=utf-8"


def markdown_document(pages: Iterable[JobPage]) -> Iterator[bytes]:
    for page in pages:
        yield marked_page(page).encode()


def marked_page(job_page: JobPage) -> str:
    summary, text = job_page.summary, page_markdown(job_page)
    code = summary.error and summary.error.code
    fate = {"succeeded": "", "failed": f" failed: {code}"}.get(summary.status, " cancelled")
    part = summary.part and comment(f"part: {summary.part}")
    return "".join(f"{x}\n\n" for x in (f"<!-- page {summary.number}{fate} -->", part, text) if x)


def page_markdown(job_page: JobPage) -> str:
    """Its warnings and its text."""
    page = job_page.page
    text = blocks_markdown(filterfalse(page.omits, page.blocks)) if page else ""
    return under_its_warnings(job_page, text)


def under_its_warnings(job_page: JobPage, text: str) -> str:
    """From the stored findings, not the ledger, so that what a release stored reads the same."""
    summary, page = job_page
    findings = page.findings if page and summary.status == "succeeded" else ()
    comments = (comment(f"warning: {one.code}: {one.detail}") for one in findings if one.is_warning)
    return "\n\n".join(filter(None, ("\n".join(dict.fromkeys(comments)), text)))


def comment(text: str) -> str:
    """On one line, and with no `>` that could end it."""
    return f"<!-- {html.escape(' '.join(printable(text).split()), quote=False)} -->"
