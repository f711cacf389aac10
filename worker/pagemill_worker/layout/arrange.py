"""The way in: the lines of one page to its blocks."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from pagemill_core.blocks import Block, Box
from pagemill_worker.layout.aligned_tables import find_tables
from pagemill_worker.layout.columns import regions
from pagemill_worker.layout.lines import TextLine
from pagemill_worker.layout.margins import margin_rows
from pagemill_worker.layout.neighbours import attach_markers, link_wrapped
from pagemill_worker.layout.paragraphs import Paragraph, paragraphs
from pagemill_worker.layout.roles import Writer
from pagemill_worker.layout.ruled_tables import take_ruled_tables
from pagemill_worker.layout.shapes import Line, Piece, Shape, bounds, merged, rows_of, usual_size
from pagemill_worker.layout.wording import Joiner, is_wide, reads_right_to_left
from pagemill_worker.markdown.escape import escape_text, printable

SIDE_MARGIN = 0.08


def arrange(
    lines: Sequence[TextLine],
    page_size: tuple[int, int],
    *,
    rulings: Sequence[Box] = (),
    pictures: Sequence[Box] = (),
) -> list[Block]:
    """Every line's text ends up in exactly one block. `rulings` are thin boxes around drawn lines.

    The page must be level. A figure's markdown is empty; its labels follow it as text.
    """
    view = _View(lines, page_size)
    every = [line for line in map(view.line, lines) if line.text]
    joiner = Joiner(line.text for line in every)
    em = usual_size(every)
    drawn = [view.shape(box) for box in rulings]
    rules = [shape for shape in drawn if shape.width >= shape.height]
    posts = [shape for shape in drawn if shape.width < shape.height]

    level = attach_markers([line for line in every if not line.turned])
    link_wrapped(level, em)
    turned = [line for line in every if line.turned]
    tables, rest = take_ruled_tables(level + turned, rules, posts, em, joiner)
    figures, rest = _take_figures(rest, [view.shape(box) for box in pictures], tables)
    stamps = [line for line in set(turned).intersection(rest) if _is_stamp(line, view.page)]
    rest = [line for line in rest if line not in stamps]

    margins: dict[str, list[Piece]] = {}
    edge: Literal["header", "footer"]
    for edge in ("header", "footer"):
        rows = margin_rows(edge, rest, [*tables, *figures], rules, view.page, em)
        rows += [[line] for line in sorted(stamps, key=lambda x: (x.x, x.y)) if edge == "header"]
        margins[edge] = [Piece(*bounds(r), edge, escape_text(merged(r).text)) for r in rows]
        taken = {line for row in rows for line in row}
        rest = [line for line in rest if line not in taken]

    columns = regions([*rest, *tables, *figures], rules, em)
    items = [item for column in columns for item in _flow(column, rules, joiner)]
    body = Writer(view.page, em, joiner).write(items)
    return [
        Block(piece.type, piece.markdown, view.box(piece))
        for piece in (*margins["header"], *body, *margins["footer"])
    ]


def _take_figures(
    lines: list[Line], pictures: Sequence[Shape], tables: Sequence[Piece]
) -> tuple[list[Piece], list[Line]]:
    figures = []
    for picture in pictures:
        labels = [line for line in lines if picture.holds(line)]
        is_backdrop = sum(line.wraps for line in labels) > 2
        if not is_backdrop and not any(t.holds(picture) or picture.holds(t) for t in tables):
            figures.append(Piece(*bounds([picture]), "figure", "", labels))
            lines = [line for line in lines if not picture.holds(line)]
    return figures, lines


def _is_stamp(line: Line, page: Shape) -> bool:
    """Turned text at the side, such as an archive's number. A vertical headline is not one."""
    return abs(line.x / page.width - 0.5) > 0.5 - SIDE_MARGIN and not is_wide(line.text[0])


def _flow(
    shapes: list[Shape], rules: Sequence[Shape], joiner: Joiner
) -> Iterator[Paragraph | Piece]:
    """The paragraphs, tables and figures of one column, from the top."""
    column = Shape(*bounds(shapes))
    turned = {shape for shape in shapes if isinstance(shape, Line) and shape.turned}
    # A vertical headline stands beside its article, and is read before it.
    yield from (Paragraph([line], column) for line in sorted(turned, key=lambda x: (x.x, x.y)))
    shapes = [shape for shape in shapes if shape not in turned]
    for are_lines, run in groupby(shapes, key=lambda shape: isinstance(shape, Line)):
        members = list(run)
        if not are_lines:
            yield from (part for x in members if isinstance(x, Piece) for part in _with_labels(x))
            continue
        rows = rows_of(shape for shape in members if isinstance(shape, Line))
        for is_text, found in groupby(
            find_tables(rows, rules, joiner), key=lambda x: isinstance(x, Line)
        ):
            items = list(found)
            if is_text:
                yield from paragraphs([x for x in items if isinstance(x, Line)], column)
            yield from (x for x in items if isinstance(x, Piece))


def _with_labels(piece: Piece) -> Iterator[Piece]:
    yield piece
    if piece.labels:
        text = "  \n".join(escape_text(merged(row).text) for row in rows_of(piece.labels))
        yield Piece(*bounds(piece.labels), "text", text)


class _View:
    """The page in pixels, mirrored or turned so that its script runs rightwards and downwards."""

    def __init__(self, lines: Sequence[TextLine], size: tuple[int, int]) -> None:
        self._width, self._height = max(size[0], 1), max(size[1], 1)
        self._mirrored = self._turned = False
        text = "".join(line.text for line in lines)
        upright = sum(len(x.text) for x in map(self.line, lines) if x.turned and is_wide(x.text[0]))
        self._turned = upright > len(text) / 2
        self._mirrored = self._turned or reads_right_to_left(text)
        self.page = self.shape((0, 0, 1, 1))

    def line(self, line: TextLine) -> Line:
        shape, text = self.shape(line.bbox), " ".join(printable(line.text).split())
        is_turned = len(text) > 2 and shape.height > 2 * shape.width
        size = shape.width if is_turned else shape.height
        return Line(
            shape.left,
            shape.top,
            shape.right,
            shape.bottom,
            text,
            size,
            line.bold,
            formula=line.formula,
        )

    def shape(self, box: Box) -> Shape:
        sides = [0.0 if math.isnan(side) else min(max(side, 0.0), 1.0) for side in box]
        left, right = sorted((1 - x if self._mirrored else x) * self._width for x in sides[::2])
        top, bottom = sorted(y * self._height for y in sides[1::2])
        right, bottom = max(right, left + 1), max(bottom, top + 1)
        return Shape(top, left, bottom, right) if self._turned else Shape(left, top, right, bottom)

    def box(self, shape: Shape) -> Box:
        xs, ys = (shape.left, shape.right), (shape.top, shape.bottom)
        if self._turned:
            xs, ys = ys, xs
        left, right = (min(x / self._width, 1.0) for x in xs)
        top, bottom = (min(y / self._height, 1.0) for y in ys)
        return (1 - right, top, 1 - left, bottom) if self._mirrored else (left, top, right, bottom)
