"""A table as a pipe table or, where that cannot hold it, as HTML."""

import re
from collections.abc import Sequence

from pagemill_core.document.blocks import Cell, Table
from pagemill_core.exports.grid import MAX_COLSPAN
from pagemill_core.exports.markdown.inline import inline_html, inline_markdown

MAX_PADDING = 8
"""A pipe table is padded to a rectangle, of at most this many positions for each real cell."""

# Renderers disagree on whether the `\\|` that LaTeX's double bar would become ends a cell.
_BARS = {"|": r"\|", r"\|": r"\Vert{}"}
_BAR_OR_ESCAPE = re.compile(r"\\.|\|")

Rows = Sequence[Sequence[Cell]]


def table_markdown(table: Table) -> str:
    """A pipe table's first row is its head."""
    rows = table.rows
    cells = [cell for row in rows for cell in row]
    if not cells:
        return ""
    width = max(map(len, rows))
    has_spans = any(cell.rowspan > 1 or cell.colspan > 1 for cell in cells)
    if has_spans or width * len(rows) > MAX_PADDING * len(cells):
        return html_table(rows)
    return _pipe_table([row for row in rows if row], width)


def _pipe_table(rows: Rows, width: int) -> str:
    grid = [[*map(_pipe_cell, row), *[""] * (width - len(row))] for row in rows]
    grid.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(row)} |" for row in grid)


def _pipe_cell(cell: Cell) -> str:
    text = "<br>".join(inline_markdown(cell.spans)).replace("\n", "<br>")
    return _BAR_OR_ESCAPE.sub(lambda bar: _BARS.get(bar[0], bar[0]), text) if "|" in text else text


def html_table(rows: Rows) -> str:
    lines = (
        f"<tr>{''.join(_html_cell(cell, len(rows) - index) for cell in row)}</tr>"
        for index, row in enumerate(rows)
    )
    return "\n".join(["<table>", *lines, "</table>"])


def _html_cell(cell: Cell, rows_left: int) -> str:
    tag = "th" if cell.header else "td"
    spans = {"rowspan": min(cell.rowspan, rows_left), "colspan": min(cell.colspan, MAX_COLSPAN)}
    attributes = "".join(f' {name}="{count}"' for name, count in spans.items() if count > 1)
    return f"<{tag}{attributes}>{inline_html(cell.spans)}</{tag}>".replace("\n", "<br>")
