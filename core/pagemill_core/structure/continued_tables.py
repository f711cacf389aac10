"""A table that goes on from the page before gets its head again, lest a data row become one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from pagemill_core.document.blocks import Cell, Table
from pagemill_core.document.page import Page
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.text import spans_text

# Of the page's width and height.
SAME_PLACE = 0.06
NEAR_THE_FOOT = 0.75

Row = tuple[Cell, ...]

_FIGURE = re.compile(r"\W*\d[\d\W]*\w?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_ASIDE = ("header", "footer", "footnote")


def with_table_heads(pages: Iterable[JobPage]) -> Iterator[JobPage]:
    before: tuple[int, Table] | None = None
    for summary, page in pages:
        body = [
            n for n, block in enumerate(page.blocks if page else ()) if block.type not in _ASIDE
        ]
        if page and body and before and before[0] + 1 == summary.number:
            page = _with_head(page, body[0], before[1])
        last = page.blocks[body[-1]] if page and body else None
        before = (summary.number, last) if isinstance(last, Table) and len(last.rows) > 1 else None
        yield JobPage(summary, page)


def _with_head(page: Page, at: int, before: Table) -> Page:
    table = page.blocks[at]
    if not (isinstance(table, Table) and table.rows and _goes_on(before, table)):
        return page
    head = tuple(takewhile(lambda row: all(cell.header for cell in row), before.rows[:-1]))
    head = tuple(
        tuple(
            replace(cell, rowspan=min(cell.rowspan, len(head or [0]) - n), header=True)
            for cell in row
        )
        for n, row in enumerate(head or before.rows[:1])
    )
    body = (tuple(replace(cell, header=False) for cell in row) for row in table.rows)
    whole = replace(table, rows=(*head, *body))
    return replace(page, blocks=(*page.blocks[:at], whole, *page.blocks[at + 1 :]))


def _goes_on(before: Table, table: Table) -> bool:
    """Without its head. A table with titles of its own is left as it is."""
    head, last, first = before.rows[0], before.rows[-1], table.rows[0]
    if max(map(_width, before.rows)) != _width(first) or _texts(first) == _texts(head):
        return False
    if before.bbox and table.bbox:
        is_in_line = any(abs(before.bbox[n] - table.bbox[n]) < SAME_PLACE for n in (0, 2))
        if not is_in_line or before.bbox[3] < NEAR_THE_FOOT:
            return False
    if _is_bold(first) and not _is_bold(last):
        return False
    if any(_figures(last)):
        return any(a and b for a, b in zip(_figures(last), _figures(first), strict=False))
    # Words alone tell nothing, but then its place and the type of the head do.
    return bool(table.bbox) and _is_bold(head)


def _width(row: Row) -> int:
    return sum(cell.colspan for cell in row)


def _texts(row: Row) -> list[str]:
    return [spans_text(cell.spans) for cell in row]


def _figures(row: Row) -> list[bool]:
    return [bool(_FIGURE.fullmatch(text)) and not _YEAR.fullmatch(text) for text in _texts(row)]


def _is_bold(row: Row) -> bool:
    spans = [span for cell in row for span in cell.spans if span.text.strip()]
    return bool(spans) and all("bold" in span.styles for span in spans)
