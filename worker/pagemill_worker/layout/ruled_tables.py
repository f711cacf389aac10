"""Tables whose cells are drawn."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, pairwise, product

from pagemill_core.document.blocks import Cell, Table
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line, Word
from pagemill_worker.layout.joining import Joiner
from pagemill_worker.layout.shapes import BlockBox, LineBox, Shape, grouped, rows_of
from pagemill_worker.layout.text_patterns import is_figure

MAX_RULINGS = 400
"""In each direction. A page with more is a drawing, and only its longest count."""


def split_at_rulings(
    lines: Sequence[Line], rulings: Sequence[Box], size: tuple[int, int]
) -> list[Line]:
    """A file's text knows nothing of the borders between its cells."""
    posts = [box for box in rulings if (box[2] - box[0]) * size[0] < (box[3] - box[1]) * size[1]]
    return [part for line in lines for part in _split(line, posts[: 10 * MAX_RULINGS])]


def _split(line: Line, posts: Sequence[Box]) -> list[Line]:
    left, top, right, bottom = line.bbox
    if line.source != "text_layer" or line.rotation or len(line.words) < 2:
        return [line]
    slack = (bottom - top) / 4
    crossing = (
        b for b in posts if left < b[0] < right and b[1] < top + slack < bottom - slack < b[3]
    )
    if not (xs := sorted((box[0] + box[2]) / 2 for box in crossing)):
        return [line]

    def cell_of(word: Word) -> int:
        return bisect_left(xs, (word.bbox[0] + word.bbox[2]) / 2)

    cells = [tuple(words) for _, words in groupby(line.words, key=cell_of)]
    return [
        replace(
            line,
            text=" ".join(word.text for word in words),
            bbox=(min(w.bbox[0] for w in words), top, max(w.bbox[2] for w in words), bottom),
            words=words,
            latex=line.latex if len(cells) == 1 else None,
        )
        for words in cells
    ]


def take_ruled_tables(
    lines: list[LineBox], across: list[Shape], down: list[Shape], em: float, joiner: Joiner
) -> tuple[list[BlockBox], list[LineBox]]:
    """Returns the tables, and the lines that are in none."""
    tables, rest = [], lines
    for rules, posts in _frames(across, down, em):
        area = Shape.around([*rules, *posts])
        inside = [line for line in rest if area.holds(line)]
        if len(inside) >= 3 and (table := Grid(area, rules, posts, inside, em).table(joiner)):
            tables.append(table)
            rest = [line for line in rest if not area.holds(line)]
    return tables, rest


def _frames(
    across: list[Shape], down: list[Shape], em: float
) -> list[tuple[list[Shape], list[Shape]]]:
    """Groups the rulings that touch, smallest group first so that a box cannot swallow a table."""
    across = sorted(across, key=lambda rule: -rule.width)[:MAX_RULINGS]
    groups: list[tuple[set[Shape], list[Shape]]] = []
    for post in sorted(down, key=lambda post: -post.height)[:MAX_RULINGS]:
        rules = {r for r in across if min(r.overlap_across(post), r.overlap_down(post)) > -em / 2}
        met = [group for group in groups if group[0] & rules]
        groups = [group for group in groups if not group[0] & rules]
        posts = [post, *(other for group in met for other in group[1])]
        groups.append((rules.union(*(group[0] for group in met)), posts))
    frames = [(list(rules), posts) for rules, posts in groups if len(rules) > 1]
    return sorted(frames, key=lambda frame: Shape.around(frame[1]).height)


class Grid:
    """The cells that horizontal `rules` and vertical `posts` enclose."""

    def __init__(
        self, area: Shape, rules: list[Shape], posts: list[Shape], lines: list[LineBox], em: float
    ) -> None:
        self._area, self._lines, self._em = area, lines, em
        self._xs = _clusters([area.left, area.right, *(post.x for post in posts)], 0.8 * em)
        self._ys = _clusters([area.top, area.bottom, *(rule.y for rule in rules)], 0.7 * em)
        if min(len(self._xs), len(self._ys)) > 1:
            rules = [*rules, *self._undrawn_rules()]
            self._ys = _clusters([*self._ys, *(rule.y for rule in rules)], 0.7 * em)
        # Each holds (row, column) where a border runs along that position's top, or its left.
        self._tops = {
            (_nearest(self._ys, rule.y), column)
            for rule in rules
            for column in _covered(self._xs, rule.left, rule.right)
        }
        self._lefts = {
            (row, _nearest(self._xs, post.x))
            for post in posts
            for row in _covered(self._ys, post.top, post.bottom)
        }

    def table(self, joiner: Joiner) -> BlockBox | None:
        """None where the rulings are a page's frames, or leave the columns to white space."""
        if min(len(self._xs), len(self._ys)) < 3:
            return None
        placed = self._placed()
        cells = {
            (rows, columns): rows_of(x for at in product(rows, columns) for x in placed.get(at, ()))
            for rows, columns in self._cells()
        }
        filled = {place: text for place, text in cells.items() if text}
        used_rows = sorted({rows.start for rows, _ in filled})
        used_columns = sorted({columns.start for _, columns in filled})
        crowded = sum(self._has_columns(text) for text in filled.values())
        if (
            min(len(used_rows), len(used_columns)) < 2
            or crowded > 0.25 * len(filled)
            or sum(map(len, filled.values())) > max(4, len(filled) / 2) * len(filled)
        ):
            return None
        # Blank rows and columns count unless they are the gap in a double line, or lie outside.
        kept_rows = self._kept(self._ys, used_rows)
        kept_columns = self._kept(self._xs, used_columns)
        table: list[list[Cell]] = [[] for _ in kept_rows]
        for (rows, columns), text in cells.items():
            first, end = (bisect_left(kept_rows, at) for at in (rows.start, rows.stop))
            left, right = (bisect_left(kept_columns, at) for at in (columns.start, columns.stop))
            if end > first and right > left:
                words = joiner.spans(chain(*text))
                table[first].append(Cell(words, end - first, right - left, header=first == 0))
        lines = [line for text in filled.values() for line in chain(*text)]
        return BlockBox.of(Table(tuple(map(tuple, table))), lines, self._area)

    def _kept(self, edges: list[float], used: list[int]) -> list[int]:
        wide = {i for i, (a, b) in enumerate(pairwise(edges)) if b - a > 1.5 * self._em}
        return sorted({i for i in wide if used[0] < i < used[-1]}.union(used))

    def _has_columns(self, text: list[list[LineBox]]) -> bool:
        return any(
            b.left - a.right > 1.5 * self._em and len(a.text) + len(b.text) > 2
            for row in text
            for a, b in pairwise(row)
        )

    def _placed(self) -> dict[tuple[int, int], list[LineBox]]:
        placed = defaultdict(list)
        for line in self._lines:
            placed[_slot(self._ys, line.y), _slot(self._xs, line.x)].append(line)
        return placed

    def _cells(self) -> Iterator[tuple[range, range]]:
        """The rows and columns of each cell, in reading order. A missing border makes a span."""
        height, width = len(self._ys) - 1, len(self._xs) - 1
        taken: set[tuple[int, int]] = set()
        for row, column in product(range(height), range(width)):
            if (row, column) in taken:
                continue
            right, bottom = column + 1, row + 1
            while right < width and (row, right) not in self._lefts and (row, right) not in taken:
                right += 1
            columns = range(column, right)
            while bottom < height and not any((bottom, c) in self._tops for c in columns):
                bottom += 1
            taken.update(product(range(row, bottom), columns))
            yield range(row, bottom), columns

    def _undrawn_rules(self) -> Iterator[Shape]:
        """Between rows that share one drawn box: several columns list their values in step."""
        bands: dict[int, dict[int, list[LineBox]]] = defaultdict(dict)
        for (band, column), lines in self._placed().items():
            starts = [row[0] for row in rows_of(lines) if not row[0].continues]
            if len(starts) > 1:
                bands[band][column] = starts
        for columns in bands.values():
            rows = [r for r in rows_of(x for xs in columns.values() for x in xs) if len(r) > 1]
            figures = sum(any(is_figure(line.text) for line in row) for row in rows)
            if figures < 2 and (len(rows) < 3 or len(self._ys) > 4):
                continue
            for row, column in product(rows[1:], columns):
                y = min(line.top for line in row)
                yield Shape(self._xs[column], y, self._xs[column + 1], y)


def _clusters(values: list[float], tolerance: float) -> list[float]:
    """The middle of each chain of values that lie within `tolerance` of the next, ascending."""
    groups = grouped(sorted(values), lambda group, value: value - group[-1] <= tolerance)
    return [(group[0] + group[-1]) / 2 for group in groups]


def _slot(edges: list[float], value: float) -> int:
    return max(min(bisect_right(edges, value) - 1, len(edges) - 2), 0)


def _nearest(edges: list[float], value: float) -> int:
    slot = _slot(edges, value)
    return slot + (value > sum(edges[slot : slot + 2]) / 2)


def _covered(edges: list[float], start: float, end: float) -> range:
    return range(_nearest(edges, start), _nearest(edges, end))
