"""OTSL, which lists a table's grid positions row by row, to a table."""

import re
from typing import NamedTuple

from pagemill_core.document.blocks import Cell, Table
from pagemill_worker.markup.compose import tidy
from pagemill_worker.markup.maths import spans_with_maths

OTSL_TAGS = ("fcel", "ecel", "lcel", "ucel", "xcel", "ched", "rhed", "srow", "nl")
OTSL_TAG = re.compile(f"<({'|'.join(OTSL_TAGS)})>")
_HEADERS = ("ched", "rhed", "srow")
_EXTENSIONS = ("lcel", "ucel", "xcel")


class _Position(NamedTuple):
    tag: str
    text: str


def read_otsl(source: str) -> Table:
    """Text where no cell was opened gets one, and an extension of nothing is an empty cell."""
    grid = _grid(source)
    covered: set[tuple[int, int]] = set()
    rows: list[list[Cell]] = [[] for _ in grid]
    for top, row in enumerate(grid):
        for left, (tag, text) in enumerate(row):
            if (top, left) in covered:
                continue
            right = left + 1
            while right < len(row) and row[right].tag == "lcel" and (top, right) not in covered:
                right += 1
            bottom = top + 1
            while bottom < len(grid) and _extends_down(grid[bottom][left:right], right - left):
                bottom += 1
            covered.update((y, x) for y in range(top, bottom) for x in range(left, right))
            spans = tidy(spans_with_maths(text))
            rows[top].append(Cell(spans, bottom - top, right - left, header=tag in _HEADERS))
    return Table(tuple(map(tuple, rows)))


def _grid(source: str) -> list[list[_Position]]:
    parts = ["nl", *OTSL_TAG.split(source)]
    grid: list[list[_Position]] = []
    for tag, text in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
        if tag == "nl":
            grid.append([])
        if text and tag not in _HEADERS:
            grid[-1].append(_Position("fcel", text))
        elif tag != "nl":
            grid[-1].append(_Position(tag, text))
    return [row for row in grid if row]


def _extends_down(below: list[_Position], width: int) -> bool:
    return (
        len(below) == width
        and below[0].tag == "ucel"
        and all(position.tag in _EXTENSIONS for position in below)
    )
