"""Cells of a table that were read rightly, but stand in the wrong place."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from statistics import median
from typing import NamedTuple

from pagemill_core.document.boxes import Box, around, middle, rounded
from pagemill_worker.checks.evidence import Difference, Evidence

MOST_STRAYS = 40
LEAST_CELLS_IN_A_BAND = 3


class _Cell(NamedTuple):
    text: str
    box: Box
    block: int
    table: int
    address: tuple[int, int]
    """Its column and its row in the reading."""


def misplaced_cells(evidence: Evidence) -> Iterator[Difference]:
    cells = list(_located(evidence))
    for axis in (0, 1):
        # A band is a column on the first axis, and a row on the second.
        bands = defaultdict(list)
        for cell in cells:
            bands[cell.table, cell.address[axis]].append(cell)
        extents = {key: _extent(band, axis) for key, band in bands.items()}
        strays = [c for c in cells if not _overlaps(c, extents[c.table, c.address[axis]], axis)]
        homes = {c: extents[c.table, c.address[axis]] for c in strays[:MOST_STRAYS]}
        swapped = [pair for pair in combinations(homes, 2) if _are_swapped(*pair, homes, axis)]
        for a, b in swapped:
            texts = f"{a.text} | {b.text}", f"{b.text} | {a.text}"
            yield Difference(
                "swapped", rounded(around((a.box, b.box))), *texts, frozenset({a.block})
            )
        # On a scan, a little skew moves a cell as far. A label may rightly span several bands.
        firm = {
            key: extents[key] for key, band in bands.items() if _is_firm(band, extents[key], axis)
        }
        for cell in homes if evidence.is_all_exact else ():
            if (
                (cell.table, cell.address[axis]) in firm
                and not any(map(str.isalpha, cell.text))
                and not any(cell in pair for pair in swapped)
                and any(t == cell.table and _holds(e, cell, axis) for (t, _), e in firm.items())
            ):
                yield Difference(
                    "misplaced", cell.box, cell.text, cell.text, frozenset({cell.block})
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
        is_unique = times[symbols[n]] == page.string.count(symbols[n]) == 1
        if is_unique and (box := evidence.place(part)):
            text = " ".join(passage.text.split())
            yield _Cell(text, box, passage.block, place.table, (place.column, place.row))


def _extent(band: list[_Cell], axis: int) -> tuple[float, float]:
    return median(c.box[axis] for c in band), median(c.box[axis + 2] for c in band)


def _overlaps(cell: _Cell, extent: tuple[float, float], axis: int) -> bool:
    return min(cell.box[axis + 2], extent[1]) > max(cell.box[axis], extent[0])


def _holds(extent: tuple[float, float], cell: _Cell, axis: int) -> bool:
    return extent[0] < middle(cell.box)[axis] < extent[1]


def _is_firm(band: list[_Cell], extent: tuple[float, float], axis: int) -> bool:
    """Whether most of its cells agree on where it lies."""
    in_line = sum(_overlaps(cell, extent, axis) for cell in band)
    return len(band) >= LEAST_CELLS_IN_A_BAND and 2 * in_line > len(band)


def _are_swapped(a: _Cell, b: _Cell, homes: dict[_Cell, tuple[float, float]], axis: int) -> bool:
    """Two cells of a row or a column, each of which the page prints in the other's place."""
    is_in_line = (a.table, a.address[1 - axis]) == (b.table, b.address[1 - axis])
    is_reversed = (a.address[axis] < b.address[axis]) != (middle(a.box)[axis] < middle(b.box)[axis])
    is_mutual = _overlaps(a, homes[b], axis) and _overlaps(b, homes[a], axis)
    return is_in_line and is_reversed and is_mutual
