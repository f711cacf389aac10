"""A grid of cells to a pipe table or, where that cannot hold it, an HTML table."""

from collections.abc import Sequence
from dataclasses import dataclass

from pagemill_worker.profiles.parsers.spans import Span, as_html, as_markdown

MAX_COLSPAN = 200
MAX_PADDING = 8
"""A pipe table is padded to a rectangle, of at most this many positions for each real cell."""


@dataclass(frozen=True, slots=True)
class Cell:
    text: str | tuple[Span, ...]
    """Plain text, or spans for a cell with formulas or styling."""
    rowspan: int = 1
    colspan: int = 1
    header: bool = False

    @property
    def spans(self) -> tuple[Span, ...]:
        return (Span("text", self.text),) if isinstance(self.text, str) else self.text


def table_markdown(rows: Sequence[Sequence[Cell]]) -> str:
    """As in HTML, a row lists the cells that start in it. A pipe table's first row is its head."""
    cells = [cell for row in rows for cell in row]
    if not cells:
        return ""
    width = max(map(len, rows))
    has_spans = any(cell.rowspan > 1 or cell.colspan > 1 for cell in cells)
    if has_spans or width * len(rows) > MAX_PADDING * len(cells):
        return _html_table(rows)
    return _pipe_table([row for row in rows if row], width)


def _pipe_table(rows: Sequence[Sequence[Cell]], width: int) -> str:
    grid = [
        [_one_line(as_markdown(cell.spans)).replace("|", r"\|") for cell in row]
        + [""] * (width - len(row))
        for row in rows
    ]
    grid.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(row)} |" for row in grid)


def _html_table(rows: Sequence[Sequence[Cell]]) -> str:
    lines = (
        f"<tr>{''.join(_html_cell(cell, len(rows) - index) for cell in row)}</tr>"
        for index, row in enumerate(rows)
    )
    return "\n".join(["<table>", *lines, "</table>"])


def _html_cell(cell: Cell, rows_left: int) -> str:
    tag = "th" if cell.header else "td"
    spans = {"rowspan": min(cell.rowspan, rows_left), "colspan": min(cell.colspan, MAX_COLSPAN)}
    attributes = "".join(f' {name}="{count}"' for name, count in spans.items() if count > 1)
    return f"<{tag}{attributes}>{_one_line(as_html(cell.spans))}</{tag}>"


def _one_line(text: str) -> str:
    return "<br>".join(filter(None, map(str.strip, text.split("\n"))))
