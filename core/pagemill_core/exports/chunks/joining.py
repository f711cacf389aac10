"""A document's blocks in one stream, with what a page break has parted joined again."""

import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from pagemill_core.document.blocks import Block, Cell, Paragraph, Table
from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import Span, sliced
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.text import spans_text

MOST_HELD = 500
"""Rows or spans. What is longer is cut into several chunks anyway."""

_ASIDE = ("header", "footer", "footnote")
_ENDED = re.compile(r"""[.!?:;…。！？؟।]["'”’»)\]」』]*$""")
_BROKEN_WORD = re.compile(r"(?<![\w-])[^\W\d_]+-$")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]")

Row = tuple[Cell, ...]


class Origin(NamedTuple):
    page: int
    part: str | None
    bbox: Box | None
    warnings: tuple[str, ...]
    """With its error's code, if the page failed."""


class Passage(NamedTuple):
    block: Block
    origins: tuple[Origin, ...]
    """For a table, one for each row."""


def passages(pages: Iterable[JobPage]) -> Iterator[Passage]:
    held: Passage | None = None
    """The last of the text so far, which may go on. Feet and heads wait behind it."""
    waiting: list[Passage] = []
    for summary, page in pages:
        codes = (summary.error.code,) if summary.error else tuple(summary.warnings)
        # No sentence runs on from one slide to the next.
        is_first = bool(summary.original_size)
        for block in filterfalse(page.omits, page.blocks) if page else ():
            origin = Origin(summary.number, summary.part, block.bbox, codes)
            passage = Passage(
                block, (origin,) * (len(block.rows) if isinstance(block, Table) else 1)
            )
            if block.type in _ASIDE and held and held.origins[-1].part == summary.part:
                waiting.append(passage)
            elif not passage.origins:
                continue
            elif held and is_first and _follows(origin, held) and (whole := _joined(held, passage)):
                held, is_first = whole, False
            else:
                yield from (held, *waiting) if held else ()
                held, waiting, is_first = passage, [], False
        if held and len(waiting) > MOST_HELD:
            yield from (held, *waiting)
            held, waiting = None, []
    yield from (held, *waiting) if held else ()


def head_of(table: Table) -> tuple[Row, ...]:
    """Its first row, as in the markdown, and any that belong with that."""
    end, reach = 0, 1
    while end < len(table.rows) and (end < reach or _is_head(table.rows[end], end)):
        reach = max([reach, *(end + cell.rowspan for cell in table.rows[end])])
        end += 1
    return table.rows[:end]


def _is_head(row: Row, index: int) -> bool:
    return index < 4 and bool(row) and all(cell.header for cell in row)


def _follows(origin: Origin, held: Passage) -> bool:
    last = held.origins[-1]
    return (origin.page, origin.part) == (last.page + 1, last.part)


def _joined(before: Passage, after: Passage) -> Passage | None:
    first, second = before.block, after.block
    if isinstance(first, Table) and isinstance(second, Table) and len(first.rows) < MOST_HELD:
        head = head_of(first)
        if _texts(second.rows[: len(head)]) == _texts(head) and len(first.rows) > len(head):
            rows = first.rows + second.rows[len(head) :]
            return Passage(Table(rows), before.origins + after.origins[len(head) :])
    if isinstance(first, Paragraph) and isinstance(second, Paragraph) and len(before.origins) < 10:
        end, start = spans_text(first.spans), spans_text(second.spans)
        if not end or not start or _ENDED.search(end) or not _may_go_on(end, start):
            return None
        spans = (*first.spans, Span(" "))
        if start[0].islower() and _BROKEN_WORD.search(first.spans[-1].text):
            spans = sliced(first.spans, 0, -1)
        elif _UNSPACED.match(start) and _UNSPACED.match(end[-1]):
            spans = first.spans
        return Passage(Paragraph(spans + second.spans), before.origins + after.origins)
    return None


def _may_go_on(end: str, start: str) -> bool:
    """A short line without a full stop is a label or a title, unless lower case follows."""
    return start[0].islower() or ((len(end) > 100 and end[-1].isalpha()) or end[-1] in ",，、")


def _texts(rows: Iterable[Row]) -> list[list[str]]:
    return [[spans_text(cell.spans) for cell in row] for row in rows]
