"""The lines of a model's pipe table, which need be neither headed nor of one width."""

import re
from collections.abc import Callable
from itertools import pairwise

from pagemill_core.document.blocks import Cell, Table
from pagemill_core.document.spans import Spans
from pagemill_worker.markup.maths import MATHS

_DELIMITER_ROW = re.compile(r"[ \t]*+(?=[^|]*+\|)\|?(?:[ \t]*+:?-++:?[ \t]*+(?:\||$))++[ \t]*+$")
_BAR = re.compile(r"\\.|\|")
_BAR_OUTSIDE_MATHS = re.compile(rf"{MATHS} | \\. | \|", re.VERBOSE)


def opens_table(line: str, following: str) -> bool:
    is_fenced_by_bars = len(line) > 1 and line[0] == line[-1] == following[0] == "|"
    return is_fenced_by_bars or ("|" in line and bool(_DELIMITER_ROW.match(following)))


def read_pipe_rows(lines: list[str], read_cell: Callable[[str], Spans]) -> Table:
    """Keeps the cells beyond the head's width, which a renderer would drop."""
    has_head = len(lines) > 1 and bool(_DELIMITER_ROW.match(lines[1]))
    rows: list[list[str]] = []
    for line in [lines[0], *lines[1 + has_head :]]:
        cells = _split(line, _BAR)
        # `$|x|$` is one cell, but `5$|6$` are two: only the head's width can tell.
        if not rows or len(cells) > len(rows[0]):
            fewer = _split(line, _BAR_OUTSIDE_MATHS)
            width = len(rows[0]) if rows else len(_split(lines[min(1, len(lines) - 1)], _BAR))
            cells = fewer if len(fewer) >= width else cells
        rows.append(cells)
    return Table(
        tuple(
            tuple(Cell(read_cell(text), header=has_head and index == 0) for text in row)
            for index, row in enumerate(rows)
        )
    )


def _split(line: str, bars: re.Pattern[str]) -> list[str]:
    line = line.strip().removeprefix("|")
    edges = [-1, *(bar.start() for bar in bars.finditer(line) if bar[0] == "|"), len(line)]
    cells = [line[start + 1 : end] for start, end in pairwise(edges)]
    return [cell.strip().replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1])]
