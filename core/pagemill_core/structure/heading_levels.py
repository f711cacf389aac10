"""Levels that hold through a document: from its bookmarks, else from numbering, else from type."""

import re
from dataclasses import replace
from typing import NamedTuple

from pagemill_core.document.blocks import Heading
from pagemill_core.document.page import Page
from pagemill_core.exports.text import spans_text

DEEPEST = 6
LARGER = 1.1
"""Sizes that are measured on a scan differ by less than this without meaning to."""

_NUMBER = re.compile(r"((?:[0-9]{1,2}|[A-Z](?=\.[0-9]))(?:\.[0-9]{1,3})*)\.?\s+(?=\D)")
_CHAPTER = re.compile(
    r"(?i:chapter|appendix|annex|kapitel|anhang|chapitre|cap[ií]tulo|глава)\s+[0-9A-Z]{1,4}\b"
    r"|第\s*[一二三四五六七八九十0-9]+\s*章"
)


class _Open(NamedTuple):
    """A heading whose section has not ended."""

    level: int
    depth: int
    """Of its number: 2 for "3.1", and 0 without one."""
    size: float | None
    is_bookmarked: bool
    as_read: tuple[int, int]
    """Its page, and the level that it had there."""


class HeadingLevels:
    """Takes a document's pages in order."""

    def __init__(self) -> None:
        self._path: list[_Open] = []
        self._levels_by_depth: dict[int, int] = {}
        self._pages = 0

    def applied_to(self, page: Page) -> Page:
        if not any(isinstance(block, Heading) for block in page.blocks):
            return page
        self._pages += 1
        blocks = (self._levelled(b) if isinstance(b, Heading) else b for b in page.blocks)
        return replace(page, blocks=tuple(blocks))

    def _levelled(self, heading: Heading) -> Heading:
        text = spans_text(heading.spans)
        number = _NUMBER.match(text)
        depth = number[1].count(".") + 1 if number else int(bool(_CHAPTER.match(text)))
        as_read = self._pages, heading.level
        new = _Open(heading.level, depth, heading.size, heading.is_bookmarked, as_read)
        level = min(self._level(new), DEEPEST)
        if depth and not new.is_bookmarked:
            self._levels_by_depth.setdefault(depth, level)
        self._path = [
            *(each for each in self._path if each.level < level),
            new._replace(level=level),
        ]
        return replace(heading, level=level)

    def _level(self, new: _Open) -> int:
        if new.is_bookmarked:
            return new.level
        # Or it would take the bookmarked sections that follow for its own.
        floor = max((each.level + 1 for each in self._path if each.is_bookmarked), default=1)
        if not (new.depth or new.size):
            return max(floor, new.level)
        level = self._levels_by_depth.get(new.depth, new.level)
        for above in reversed(self._path):
            rank = _compare(above, new)
            if rank >= 0:
                return max(floor, above.level + rank)
            level = min(level, above.level)
        return max(floor, level)


def _compare(above: _Open, new: _Open) -> int:
    """1 if the new heading stands under the other, 0 if beside it, and -1 if it outranks it."""
    ratio = above.size / new.size if above.size and new.size else None
    # A "1." in smaller type is a step in a procedure, not a chapter.
    if above.depth and new.depth and not (new.depth == 1 and ratio and ratio > LARGER):
        return (new.depth > above.depth) - (new.depth < above.depth)
    if ratio is None:
        is_title = above.level == 1 and not above.depth
        return 1 if is_title or above.level < new.level else -1 if new.depth else 0
    if 1 / LARGER <= ratio <= LARGER and above.depth != new.depth:
        return 0 if 1 in (above.depth, new.depth) else 1 if above.depth else -1
    # On one page, a model may have seen more than their sizes.
    if 1 / LARGER <= ratio <= LARGER and above.as_read[0] == new.as_read[0]:
        return (new.as_read > above.as_read) - (new.as_read < above.as_read)
    return (ratio > LARGER) - (ratio < 1 / LARGER)
