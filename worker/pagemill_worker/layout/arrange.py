"""The way in: the lines of one page to its blocks."""

from collections.abc import Iterable, Iterator, Sequence

from pagemill_core.document.boxes import Box
from pagemill_core.document.written import WrittenBlock
from pagemill_worker.layout.aligned_tables import find_tables
from pagemill_worker.layout.columns import regions
from pagemill_worker.layout.lines import TextLine
from pagemill_worker.layout.margins import take_margin
from pagemill_worker.layout.neighbours import attach_markers, link_wrapped
from pagemill_worker.layout.paragraphs import Paragraph, paragraphs
from pagemill_worker.layout.roles import Writer
from pagemill_worker.layout.ruled_tables import take_ruled_tables
from pagemill_worker.layout.shapes import (
    Line,
    Piece,
    Shape,
    bounds,
    plain_piece,
    rows_of,
    usual_size,
)
from pagemill_worker.layout.view import View
from pagemill_worker.layout.wording import Joiner, is_wide

SIDE_MARGIN = 0.08


def arrange(
    lines: Sequence[TextLine],
    page_size: tuple[int, int],
    *,
    rulings: Sequence[Box] = (),
    pictures: Sequence[Box] = (),
) -> list[WrittenBlock]:
    """Every line's text ends up in exactly one block. `rulings` are thin boxes around drawn lines.

    The page must be level. A figure's markdown is empty; its labels follow it as text.
    """
    view = View(lines, page_size)
    every = [line for line in map(view.line, lines) if line.text]
    joiner = Joiner(line.text for line in every)
    em = usual_size(every)
    drawn = [view.shape(box) for box in rulings]
    rules = [shape for shape in drawn if shape.width >= shape.height]
    posts = [shape for shape in drawn if shape.width < shape.height]

    level = attach_markers([line for line in every if not line.turned], posts)
    link_wrapped(level, em)
    turned = [line for line in every if line.turned]
    tables, rest = take_ruled_tables(level + turned, rules, posts, em, joiner)
    figures, rest = _take_figures(rest, [view.shape(box) for box in pictures], tables)
    stamps = [line for line in rest if _is_stamp(line, view.page)]
    rest = [line for line in rest if not _is_stamp(line, view.page)]
    heads, rest = take_margin("header", rest, [*tables, *figures], rules, view.page, em)
    feet, rest = take_margin("footer", rest, [*tables, *figures], rules, view.page, em)
    heads += [plain_piece("header", [stamp]) for stamp in stamps]

    columns = regions([*rest, *tables, *figures], rules, em)
    items = [item for column in columns for item in _flow(column, rules, joiner)]
    body = Writer(view.page, em, joiner).write(items)
    return [
        WrittenBlock(piece.type, piece.markdown, view.box(piece))
        for piece in (*heads, *body, *feet)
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
    at_side = abs(line.x / page.width - 0.5) > 0.5 - SIDE_MARGIN
    return line.turned and at_side and not is_wide(line.text[0])


def _flow(
    shapes: list[Shape], rules: Sequence[Shape], joiner: Joiner
) -> Iterator[Paragraph | Piece]:
    """The paragraphs, tables and figures of one column, from the top."""
    column = Shape(*bounds(shapes))
    level: list[Shape] = []
    for shape in shapes:
        if isinstance(shape, Line) and shape.turned:
            # A vertical headline stands beside its article, and is read before it.
            yield Paragraph([shape], column)
        else:
            level.append(shape)
    for run in _runs(level):
        rows = rows_of(run) if isinstance(run, list) else []
        for item in _runs(find_tables(rows, rules, joiner)) if rows else [run]:
            if isinstance(item, list):
                yield from paragraphs(item, column)
                continue
            yield item
            if item.labels:
                yield plain_piece("text", item.labels)


def _runs(shapes: Iterable[Shape]) -> Iterator[list[Line] | Piece]:
    """Each piece, and each unbroken run of lines."""
    lines: list[Line] = []
    for shape in shapes:
        if isinstance(shape, Line):
            lines.append(shape)
        elif isinstance(shape, Piece):
            if lines:
                yield lines
            yield shape
            lines = []
    if lines:
        yield lines
