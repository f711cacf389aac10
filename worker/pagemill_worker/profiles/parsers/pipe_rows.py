"""The lines of a model's pipe table to rows of cells."""

import re
from itertools import pairwise

from pagemill_worker.profiles.parsers.inline import clean_inline
from pagemill_worker.profiles.parsers.maths import MATHS
from pagemill_worker.profiles.parsers.spans import Span
from pagemill_worker.profiles.parsers.tables import Cell

DELIMITER_ROW = r"[ \t]*+(?=[^\n|]*+\|)\|?(?:[ \t]*+:?-++:?[ \t]*+(?:\||$))++[ \t]*+$"

_DELIMITER_ROW = re.compile(DELIMITER_ROW)
_BAR = re.compile(r"\\.|\|")
_BAR_OUTSIDE_MATHS = re.compile(rf"{MATHS} | \\. | \|", re.VERBOSE)


def read_pipe_rows(lines: list[str]) -> list[list[Cell]]:
    """Keeps the cells beyond the head's width, which a renderer would drop."""
    rows: list[list[str]] = []
    for index, line in enumerate(lines):
        if index == 1 and _DELIMITER_ROW.match(line):
            continue
        cells = _split(line, _BAR)
        # `$|x|$` is one cell, but `5$|6$` are two: only the head's width can tell.
        if not rows or len(cells) > len(rows[0]):
            fewer = _split(line, _BAR_OUTSIDE_MATHS)
            width = len(rows[0]) if rows else len(_split(lines[min(1, len(lines) - 1)], _BAR))
            cells = fewer if len(fewer) >= width else cells
        rows.append(cells)
    return [[Cell((Span("markup", clean_inline(cell)),)) for cell in row] for row in rows]


def _split(line: str, bars: re.Pattern[str]) -> list[str]:
    line = line.strip().removeprefix("|")
    edges = [-1, *(bar.start() for bar in bars.finditer(line) if bar[0] == "|"), len(line)]
    cells = [line[start + 1 : end] for start, end in pairwise(edges)]
    return [cell.strip().replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1])]
