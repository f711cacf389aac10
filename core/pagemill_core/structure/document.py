"""From pages that were each read alone to the pages of one document."""

from collections.abc import Iterable, Iterator

from pagemill_core.exports.job_page import JobPage
from pagemill_core.structure.continued_tables import with_table_heads
from pagemill_core.structure.heading_levels import HeadingLevels
from pagemill_core.structure.running_heads import with_running_heads


def structured(pages: Iterable[JobPage]) -> Iterator[JobPage]:
    levels = HeadingLevels()
    for summary, page in with_table_heads(with_running_heads(pages)):
        yield JobPage(summary, page and levels.applied_to(page))
