"""The way in: the lines of one page to its blocks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pagemill_core.document import blocks
from pagemill_core.document.boxes import WHOLE_PAGE, Box
from pagemill_core.document.lines import Line
from pagemill_worker.layout.aligned_tables import find_tables
from pagemill_worker.layout.cell_borders import split_into_cells
from pagemill_worker.layout.charts import find_charts
from pagemill_worker.layout.code import mark_code, take_code, whole_code_lines
from pagemill_worker.layout.columns import regions
from pagemill_worker.layout.coordinates import Coordinates
from pagemill_worker.layout.joining import Joiner
from pagemill_worker.layout.margins import take_margin
from pagemill_worker.layout.neighbours import attach_markers, link_wrapped
from pagemill_worker.layout.paragraphs import Paragraph, paragraphs
from pagemill_worker.layout.roles import BlockBuilder
from pagemill_worker.layout.ruled_tables import take_ruled_tables
from pagemill_worker.layout.shapes import BlockBox, LineBox, Shape, merged, rows_of, usual_size
from pagemill_worker.layout.text_patterns import is_wide
from pagemill_worker.layout.turned import take_turned_insets

SIDE_MARGIN = 0.08
WATERMARK_SIZE = 2.5
"""In ems."""


def arrange(
    lines: Sequence[Line],
    page_size: tuple[int, int],
    *,
    rulings: Sequence[Box] = (),
    pictures: Sequence[Box] = (),
) -> tuple[tuple[blocks.Block, ...], list[Line]]:
    """The blocks of a level page, and its lines, both in reading order.

    Every line's text ends up in exactly one block. `rulings` are thin boxes around drawn lines.
    """
    lines = split_into_cells(lines, rulings, page_size)
    insets, lines, rulings = take_turned_insets(lines, rulings, page_size, arrange)
    coordinates = Coordinates(lines, page_size)
    every = [line for line in map(coordinates.line, lines) if line.text]
    joiner = Joiner(every)
    em = usual_size(every)
    watermarks = _watermarks(every, em)
    every = mark_code([line for line in every if line not in watermarks])
    drawn = [coordinates.shape(box) for box in rulings]
    rules = [shape for shape in drawn if shape.width >= shape.height]
    posts = [shape for shape in drawn if shape.width < shape.height]

    level = attach_markers([line for line in every if not line.turned], posts)
    link_wrapped(level, em)
    turned = [line for line in every if line.turned]
    charts, rest = _take_figures(level + turned, find_charts(level, rules, em), [])
    tables, rest = take_ruled_tables(rest, rules, posts, em, joiner)
    tables += [
        BlockBox.of(
            block, [*map(coordinates.line, own)], coordinates.shape(block.bbox or WHOLE_PAGE)
        )
        for block, own in insets
    ]
    rest = whole_code_lines(rest)
    figures, rest = _take_figures(
        rest, [coordinates.shape(box) for box in pictures], tables + charts
    )
    figures += charts
    stamps = [line for line in rest if _is_stamp(line, coordinates.page)]
    rest = [line for line in rest if not _is_stamp(line, coordinates.page)]
    heads, rest = take_margin("header", rest, [*tables, *figures], rules, coordinates.page, em)
    feet, rest = take_margin("footer", rest, [*tables, *figures], rules, coordinates.page, em)
    heads += [[stamp] for stamp in (*stamps, *watermarks)]

    columns = regions([*rest, *tables, *figures], rules, em)
    items = [item for column in columns for item in _flow(column, rules, joiner)]
    builder = BlockBuilder(coordinates.page, em, joiner)
    boxes = [
        *(builder.margin("header", row) for row in heads),
        *builder.body(items),
        *(builder.margin("footer", row) for row in feet),
    ]
    placed = tuple(replace(box.block, bbox=coordinates.box(box)) for box in boxes)
    return placed, [source for box in boxes for line in box.lines for source in line.sources]


def _watermarks(lines: list[LineBox], em: float) -> list[LineBox]:
    """Large lettering that lies across other lines."""
    large = sorted((x for x in lines if x.size > WATERMARK_SIZE * em), key=lambda x: -x.size)
    return [
        mark
        for mark in large[:20]
        if sum(mark.holds(line) and line.size < mark.size / 2 for line in lines) > 1
    ]


def _take_figures(
    lines: list[LineBox], pictures: Sequence[Shape], tables: Sequence[BlockBox]
) -> tuple[list[BlockBox], list[LineBox]]:
    figures = []
    for picture in pictures:
        labels = [line for line in lines if picture.holds(line)]
        is_backdrop = sum(line.wraps for line in labels) > 2
        if not is_backdrop and not any(t.holds(picture) or picture.holds(t) for t in tables):
            figures.append(BlockBox.of(blocks.Figure(), labels, picture))
            lines = [line for line in lines if not picture.holds(line)]
    return figures, lines


def _is_stamp(line: LineBox, page: Shape) -> bool:
    """Turned text at the side, such as an archive's number. A vertical headline is not one."""
    at_side = abs(line.x / page.width - 0.5) > 0.5 - SIDE_MARGIN
    return line.turned and at_side and not is_wide(line.text[0])


def _flow(
    shapes: list[Shape], rules: Sequence[Shape], joiner: Joiner
) -> Iterator[Paragraph | BlockBox]:
    """The paragraphs, tables and figures of one column, from the top."""
    column = Shape.around(shapes)
    level: list[Shape] = []
    for shape in shapes:
        if isinstance(shape, LineBox) and shape.turned:
            # A vertical headline stands beside its article, and is read before it.
            yield Paragraph([shape], column)
        else:
            level.append(shape)
    for run in _runs(take_code(level)):
        rows = rows_of(run) if isinstance(run, list) else []
        for item in _runs(find_tables(rows, rules, joiner)) if rows else [run]:
            if isinstance(item, list):
                yield from paragraphs(item, column)
            elif isinstance(item.block, blocks.Figure) and item.lines:
                # Its labels follow it as text, row by row.
                labels = [merged(row) for row in rows_of(item.lines)]
                text = blocks.Paragraph(joiner.spans(labels, breaks=set(labels)))
                yield replace(item, lines=())
                yield BlockBox.of(text, labels, Shape.around(item.lines))
            else:
                yield item


def _runs(shapes: Iterable[Shape]) -> Iterator[list[LineBox] | BlockBox]:
    """Each block, and each unbroken run of lines."""
    for kind, run in groupby(shapes, key=type):
        if kind is LineBox:
            yield [line for line in run if isinstance(line, LineBox)]
        else:
            yield from (block for block in run if isinstance(block, BlockBox))
