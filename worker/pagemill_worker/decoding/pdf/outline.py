"""A PDF's bookmarks."""

from collections import defaultdict
from functools import partial
from itertools import islice
from typing import Any

import pypdfium2.raw as raw

from pagemill_worker.decoding.interface import Bookmark
from pagemill_worker.decoding.pdf.strings import text_from

MOST_BOOKMARKS = 50_000
LONGEST_TITLE = 300


def bookmarks_by_page(pdf: Any) -> dict[int, list[Bookmark]]:
    """By the page's index, each in the outline's order."""
    found = defaultdict(list)
    for entry in islice(pdf.get_toc(), MOST_BOOKMARKS):
        # It follows a bookmark's action too, where that leads within the file.
        if destination := raw.FPDFBookmark_GetDest(pdf, entry):
            title = text_from(partial(raw.FPDFBookmark_GetTitle, entry))[:LONGEST_TITLE]
            index = raw.FPDFDest_GetDestPageIndex(pdf, destination)
            found[index].append(Bookmark(entry.level + 1, title))
    return found
