"""From pages that were each read alone to the pages of one document."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from pagemill_core.exports.job_page import JobPage
from pagemill_core.structure.continued_tables import with_table_heads
from pagemill_core.structure.heading_levels import HeadingLevels
from pagemill_core.structure.running_heads import with_running_heads


def structured(pages: Iterable[JobPage]) -> Iterator[JobPage]:
    """Each file of a container is a document. One that was never drawn has its own structure."""

    def document_of(job_page: JobPage) -> tuple[str | None, bool]:
        summary = job_page.summary
        return summary.part, summary.status == "succeeded" and not summary.original_size

    for (_, is_native), own in groupby(pages, key=document_of):
        if is_native:
            yield from own
            continue
        levels = HeadingLevels()
        for summary, page in with_table_heads(with_running_heads(own)):
            yield JobPage(summary, page and levels.applied_to(page))
