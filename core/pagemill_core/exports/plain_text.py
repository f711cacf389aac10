"""A job as plain text. A form feed ends each page."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.escape import printable
from pagemill_core.exports.placed_text import fate
from pagemill_core.exports.text import block_text

MEDIA_TYPE = "text/plain; charset=utf-8"


def text_document(pages: Iterable[JobPage]) -> Iterator[bytes]:
    for job_page in pages:
        (summary, page), codes = job_page, fate(job_page)
        kind = " warning:" if summary.status == "succeeded" else ""
        note = codes and f"[page {summary.number}{kind} {codes}]"
        texts = map(block_text, filterfalse(page.omits, page.blocks)) if page else ()
        yield (printable("\n\n".join(filter(None, (note, *texts)))) + "\n\f").encode()
