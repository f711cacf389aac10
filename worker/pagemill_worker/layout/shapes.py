"""The things on a page, in pixels, and the ways to group them."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pagemill_core.document.blocks import Block
from pagemill_core.document.lines import Line


@dataclass(slots=True, eq=False)
class Shape:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def overlap_across(self, other: "Shape") -> float:
        return min(self.right, other.right) - max(self.left, other.left)

    def overlap_down(self, other: "Shape") -> float:
        return min(self.bottom, other.bottom) - max(self.top, other.top)

    def level_with(self, other: "Shape") -> bool:
        return self.overlap_down(other) > 0.45 * min(self.height, other.height)

    def holds(self, other: "Shape") -> bool:
        return self.left <= other.x <= self.right and self.top <= other.y <= self.bottom


@dataclass(slots=True, eq=False)
class LineBox(Shape):
    sources: tuple[Line, ...]
    """As they were found, with their words. Several where neighbours have been merged."""
    text: str
    size: float
    bold: bool = False
    wraps: bool = False
    """Its sentence goes on in the line below."""
    continues: bool = False
    """It goes on with the sentence of the line above."""
    latex: str | None = None

    @property
    def turned(self) -> bool:
        """It runs up or down the page, so that its size is its width."""
        return self.size < self.height / 2


@dataclass(slots=True, eq=False)
class BlockBox(Shape):
    """A finished block."""

    block: Block
    lines: Sequence[LineBox]
    """In reading order. A figure's are its labels."""


S = TypeVar("S", bound=Shape)


def bounds(shapes: Iterable[Shape]) -> tuple[float, float, float, float]:
    sides = [(shape.left, shape.top, shape.right, shape.bottom) for shape in shapes]
    lefts, tops, rights, bottoms = zip(*sides, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def usual_size(lines: Iterable[LineBox]) -> float:
    """The size in which most of the characters are set."""
    return statistics.median([line.size for line in lines for _ in line.text[::6]] or [1.0])


def rows_of(shapes: Iterable[S]) -> list[list[S]]:
    """Top to bottom, each from left to right."""
    rows: list[list[S]] = []
    for shape in sorted(shapes, key=lambda shape: shape.y):
        if rows and _beside(shape, rows[-1][0]) and _beside(shape, rows[-1][-1]):
            rows[-1].append(shape)
        else:
            rows.append([shape])
    return [sorted(row, key=lambda shape: shape.left) for row in rows]


def _beside(one: Shape, other: Shape) -> bool:
    stacked = one.overlap_across(other) > 0.5 * min(one.width, other.width)
    return one.level_with(other) and not stacked


def merged(lines: Sequence[LineBox]) -> LineBox:
    """One line of several that stand side by side."""
    if len(lines) == 1:
        return lines[0]
    main = max(lines, key=lambda line: len(line.text))
    left, _, right, _ = bounds(lines)
    text = " ".join(line.text for line in lines)
    sources = tuple(source for line in lines for source in line.sources)
    style = main.size, main.bold, lines[-1].wraps, lines[0].continues
    return LineBox(left, main.top, right, main.bottom, sources, text, *style)


def clusters(values: Iterable[float], tolerance: float) -> list[float]:
    """The middle of each chain of values that lie within `tolerance` of the next, ascending."""
    chains: list[list[float]] = []
    for value in sorted(values):
        if chains and value - chains[-1][-1] <= tolerance:
            chains[-1].append(value)
        else:
            chains.append([value])
    return [(chain[0] + chain[-1]) / 2 for chain in chains]
