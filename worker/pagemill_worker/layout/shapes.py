"""The things on a page, in pixels, and the ways to group them."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import around
from pagemill_core.document.lines import Line
from pagemill_core.document.spans import Span, Spans, coalesced, sliced, space_between


@dataclass(slots=True, eq=False)
class Shape:
    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def around(shapes: Iterable["Shape"]) -> "Shape":
        return Shape(*around([(s.left, s.top, s.right, s.bottom) for s in shapes]))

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
    styled: Spans = ()
    """What `text` ends, unless it is all plain."""
    is_code: bool = False

    @property
    def spans(self) -> Spans:
        if not self.styled:
            return (Span(self.text),)
        return sliced(self.styled, -len(self.text)) if self.text else ()

    @property
    def is_exact(self) -> bool:
        """It is a PDF's own text, so that its size and weight are known and not measured."""
        return bool(self.sources[0].words) and self.sources[0].source == "text_layer"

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

    @staticmethod
    def of(block: Block, lines: Sequence[LineBox], area: Shape | None = None) -> "BlockBox":
        """Without an `area`, it lies where its lines do."""
        area = area or Shape.around(lines)
        return BlockBox(area.left, area.top, area.right, area.bottom, block, lines)


S = TypeVar("S", bound=Shape)
T = TypeVar("T")


def grouped(items: Iterable[T], joins: Callable[[list[T], T], bool]) -> list[list[T]]:
    """In order: each item `joins` the group before it, or opens the next."""
    groups: list[list[T]] = []
    for item in items:
        if groups and joins(groups[-1], item):
            groups[-1].append(item)
        else:
            groups.append([item])
    return groups


def usual_size(lines: Iterable[LineBox]) -> float:
    """The size in which most of the characters are set."""
    return statistics.median([line.size for line in lines for _ in line.text[::6]] or [1.0])


def rows_of(shapes: Iterable[S]) -> list[list[S]]:
    """Top to bottom, each from left to right."""
    rows = grouped(
        sorted(shapes, key=lambda shape: shape.top + shape.bottom),
        lambda row, shape: _beside(shape, row[0]) and (len(row) == 1 or _beside(shape, row[-1])),
    )
    return [sorted(row, key=lambda shape: shape.left) for row in rows]


def _beside(one: Shape, other: Shape) -> bool:
    # Most of layout's time is spent here, so the usual answers come first.
    if one.top >= other.bottom or other.top >= one.bottom:
        return False
    if (one.top, one.bottom) != (other.top, other.bottom) and (
        one.overlap_down(other) <= 0.45 * min(one.height, other.height)
    ):
        return False
    if one.left >= other.right or other.left >= one.right:
        return True
    return one.overlap_across(other) <= 0.5 * min(one.width, other.width)


def merged(lines: Sequence[LineBox]) -> LineBox:
    """One line of several that stand side by side."""
    if len(lines) == 1:
        return lines[0]
    main = max(lines, key=lambda line: len(line.text))
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    text = " ".join(line.text for line in lines)
    styled = spaced([line.spans for line in lines]) if any(x.styled for x in lines) else ()
    sources = tuple(source for line in lines for source in line.sources)
    style = main.size, main.bold, lines[-1].wraps, lines[0].continues
    return LineBox(
        left,
        main.top,
        right,
        main.bottom,
        sources,
        text,
        *style,
        styled=styled,
        is_code=all(line.is_code for line in lines),
    )


def spaced(words: Iterable[Spans]) -> Spans:
    spans: list[Span] = []
    for word in words:
        spans += (space_between(spans[-1], word[0]), *word) if spans and word else word
    return coalesced(spans)
