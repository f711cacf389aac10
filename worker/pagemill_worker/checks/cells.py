"""Cells of a table that were read rightly, but have changed places."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from statistics import median
from typing import NamedTuple

from pagemill_core.document.boxes import Box, around, middle, rounded
from pagemill_worker.checks.evidence import Difference, Evidence

MOST_STRAYS = 40
"""With more, the table is not a plain grid on the page."""


class _Cell(NamedTuple):
    text: str
    box: Box
    block: int
    table: int
    index: tuple[int, int]
    """Its column and its row in the reading."""


def swapped_cells(evidence: Evidence) -> Iterator[Difference]:
    """Two cells of a row or a column, each of which the page prints in the other's place."""
    cells = list(_located(evidence))
    for axis in (0, 1):
        bands = defaultdict(list)
        for cell in cells:
            bands[cell.table, cell.index[axis]].append(cell)
        strays = [
            (cell, mates)
            for band in bands.values()
            for cell in (band if not _is_aligned(band, axis) else ())
            if (mates := [mate for mate in band if mate is not cell])
            and not _lies_among(cell, mates, axis)
        ]
        for (a, mates_of_a), (b, mates_of_b) in combinations(strays[:MOST_STRAYS], 2):
            is_in_line = (a.table, a.index[1 - axis]) == (b.table, b.index[1 - axis])
            is_mutual = _lies_among(a, mates_of_b, axis) and _lies_among(b, mates_of_a, axis)
            # In a band of two, either cell may be the stray. The order tells.
            if is_in_line and is_mutual and _is_out_of_order(a, b, axis):
                texts = f"{a.text} | {b.text}", f"{b.text} | {a.text}"
                yield Difference(
                    "swapped", rounded(around((a.box, b.box))), *texts, frozenset({a.block})
                )


def _located(evidence: Evidence) -> Iterator[_Cell]:
    """The cells whose text the page has only once, since any other might be its twin."""
    read, page = evidence.read, evidence.page
    parts = {n: read.of_text(n) for n, passage in enumerate(evidence.passages) if passage.cell}
    symbols = {n: read.string[part.start : part.stop] for n, part in parts.items()}
    times = Counter(symbols.values())
    for n, part in parts.items():
        passage, place = evidence.passages[n], evidence.passages[n].cell
        if not place or place.row is None or place.column is None or read.free_size(part):
            continue
        if times[symbols[n]] == page.string.count(symbols[n]) == 1 and (
            box := evidence.place(part)
        ):
            yield _Cell(
                " ".join(passage.text.split()),
                box,
                passage.block,
                place.table,
                (place.column, place.row),
            )


def _is_aligned(band: list[_Cell], axis: int) -> bool:
    return max(cell.box[axis] for cell in band) <= min(cell.box[axis + 2] for cell in band)


def _lies_among(cell: _Cell, mates: list[_Cell], axis: int) -> bool:
    start, end = (median(mate.box[side] for mate in mates) for side in (axis, axis + 2))
    return min(cell.box[axis + 2], end) > max(cell.box[axis], start)


def _is_out_of_order(a: _Cell, b: _Cell, axis: int) -> bool:
    return (a.index[axis] < b.index[axis]) != (middle(a.box)[axis] < middle(b.box)[axis])
