"""The row and column of each of a table's cells."""

from collections.abc import Iterator
from dataclasses import replace

from pagemill_core.document.blocks import Cell, Table

MAX_COLSPAN = 200
_MAX_SPANNED_COLUMNS = 500
"""Further right, a rowspan moves no cell. Each row would have to step over them all."""


def placed_cells(table: Table) -> Iterator[tuple[int, int, Cell]]:
    """As a browser places them. No cell reaches beyond the last row."""
    free_from_row: dict[int, int] = {}
    for row, cells in enumerate(table.rows):
        column = 0
        for cell in cells:
            while free_from_row.get(column, 0) > row:
                column += 1
            rowspan = max(1, min(cell.rowspan, len(table.rows) - row))
            colspan = max(1, min(cell.colspan, MAX_COLSPAN))
            if (rowspan, colspan) != (cell.rowspan, cell.colspan):
                cell = replace(cell, rowspan=rowspan, colspan=colspan)
            yield row, column, cell
            if rowspan > 1:
                covered = range(column, min(column + colspan, _MAX_SPANNED_COLUMNS))
                free_from_row.update(dict.fromkeys(covered, row + rowspan))
            column += colspan
