"""A sheet's cells as pages: its titles as text, and the rest as a table."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile

from pagemill_core.document.page import Finding
from pagemill_worker.decoding.native.file import PAGE_CELLS, NativeFile, NativePage
from pagemill_worker.markup.tree import Element, Node

Row = Sequence[str | Element | None]
"""An element is a cell with more than plain text, and None a place that another cell spans."""


def add_sheet(
    file: NativeFile,
    rows: Iterable[Row],
    before: Sequence[Node] = (),
    after: Sequence[Node] = (),
    findings: tuple[Finding, ...] = (),
) -> None:
    """Empty rows and columns are left out. A very long sheet goes on, under its head again."""
    filled = [row for row in rows if _count(row) or None in row]
    titles = list(takewhile(lambda row: _count(row) == 1 and not _spans_rows(row), filled))
    # Unless it is a list of one column.
    titles = titles if len(titles) < len(filled) else []
    body = filled[len(titles) :]
    columns = sorted({n for row in body for n, cell in enumerate(row) if cell != ""})
    opening = [*before, *(_paragraph(cell) for row in titles for cell in row if cell)]
    start, step = 1, max(PAGE_CELLS // max(len(columns), 1), 1)
    while True:
        end = start + step
        while end < len(body) and _is_spanned_from_above(body[end]):
            end += 1
        is_last = end >= len(body)
        part = [*body[:1], *body[start:end]]
        nodes = partial(_page, opening, part, columns, after if is_last else ())
        file.pages.append(NativePage(nodes, findings))
        if is_last:
            return
        start, opening, findings = end, [], ()


def _page(
    before: Sequence[Node], rows: Sequence[Row], columns: Sequence[int], after: Sequence[Node]
) -> list[Node]:
    table = Element("table")
    for row in rows:
        cells = (row[n] if n < len(row) else "" for n in columns)
        tag = "td" if table.children else "th"
        table.children.append(Element("tr", {}, [_cell(tag, x) for x in cells if x is not None]))
    return [*before, table, *after]


def _cell(tag: str, cell: str | Element) -> Element:
    if isinstance(cell, Element):
        return Element(tag, cell.attributes, cell.children)
    lines = cell.splitlines()
    return Element(tag, {}, [Element("p", {}, [x]) for x in lines] if lines[1:] else [cell])


def _paragraph(cell: str | Element) -> Element:
    return Element("p", {}, _cell("td", cell).children)


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _spans_rows(row: Row) -> bool:
    return any(isinstance(cell, Element) and "rowspan" in cell.attributes for cell in row)


def _is_spanned_from_above(row: Row) -> bool:
    spans = (int(cell.attributes.get("colspan", 1)) for cell in row if isinstance(cell, Element))
    return row.count(None) > sum(span - 1 for span in spans)
