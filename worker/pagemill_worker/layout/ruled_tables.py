"""Tables whose cells are drawn."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise, product

from pagemill_core.document.blocks import Cell, Table
from pagemill_worker.layout.joining import Joiner
from pagemill_worker.layout.shapes import BlockBox, LineBox, Shape, grouped, rows_of
from pagemill_worker.layout.text_patterns import is_figure, is_sign, opens_caption, word_count

MAX_RULINGS = 400
"""In each direction. A page with more is a drawing, and only its longest count."""
NOTE_WORDS = 8


def take_ruled_tables(
    lines: list[LineBox], across: list[Shape], down: list[Shape], em: float, joiner: Joiner
) -> tuple[list[BlockBox], list[LineBox]]:
    """Returns the tables, and the lines that are in none."""
    tables, rest = [], lines
    for rules, posts in _frames(across, down, em):
        area = Shape.around([*rules, *posts])
        inside = [line for line in rest if area.holds(line)]
        area, rules, posts = _without_notes(area, rules, posts, inside)
        inside = [line for line in inside if area.holds(line)]
        if len(inside) >= 3 and (table := Grid(area, rules, posts, inside, em).table(joiner)):
            tables.append(table)
            rest = [line for line in rest if not area.holds(line)]
    return tables, rest


def _without_notes(
    area: Shape, rules: list[Shape], posts: list[Shape], lines: list[LineBox]
) -> tuple[Shape, list[Shape], list[Shape]]:
    """A frame may hold the table's caption and its notes too, above and below the columns."""
    inner = [post for post in posts if area.left + 5 < post.x < area.right - 5]
    if not inner:
        return area, rules, posts
    top, bottom = min(post.top for post in inner), max(post.bottom for post in inner)
    above, below = [x for x in lines if x.y < top], [x for x in lines if x.y > bottom]
    if not any(opens_caption(line.text) for line in above):
        top = area.top
    if sum(word_count(line.text) for line in below) < NOTE_WORDS:
        bottom = area.bottom
    return (
        Shape(area.left, top, area.right, bottom),
        [rule for rule in rules if top - 5 < rule.y < bottom + 5],
        [Shape(p.left, max(p.top, top), p.right, min(p.bottom, bottom)) for p in posts],
    )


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
        if min(len(self._xs), len(self._ys)) > 2:
            self._lefts.update(list(self._undrawn_posts()))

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
            or _is_chart(cells)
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
                words = joiner.cell(chain(*text))
                table[first].append(Cell(words, end - first, right - left, header=first == 0))
        lines = [line for text in filled.values() for line in chain(*text)]
        return BlockBox.of(Table(tuple(map(tuple, table))), lines, self._area)

    def _kept(self, edges: list[float], used: list[int]) -> list[int]:
        wide = {i for i, (a, b) in enumerate(pairwise(edges)) if b - a > 1.5 * self._em}
        return sorted({i for i in wide if used[0] < i < used[-1]}.union(used))

    def _has_columns(self, text: list[list[LineBox]]) -> bool:
        """Justified words in a narrow cell stand far apart too, but not in line."""
        seconds = [b for row in text for _, b in self._far_apart(row)]
        lefts = sorted(line.left for line in seconds)
        is_in_line = sum(b - a < 0.2 * self._em for a, b in pairwise(lefts)) >= len(text) / 3
        has_figure = any(is_figure(line.text) for line in seconds)
        return bool(seconds) and (len(text) < 3 or is_in_line or has_figure)

    def _far_apart(self, row: list[LineBox]) -> list[tuple[LineBox, LineBox]]:
        return [
            (a, b)
            for a, b in pairwise(row)
            if b.left - a.right > 1.5 * self._em and len(a.text) + len(b.text) > 2
            if not is_sign(a.text)
        ]

    def _undrawn_posts(self) -> Iterator[tuple[int, int]]:
        """Between titles that share one drawn box, where the rows below have a border."""
        for row in rows_of(self._lines):
            for a, b in self._far_apart(row):
                at = _slot(self._ys, a.y)
                borders = range(bisect_left(self._xs, a.right), bisect_left(self._xs, b.left))
                if borders and not any((at, column) in self._lefts for column in borders):
                    marks = a.right, b.left, (a.right + b.left) / 2
                    yield at, min(borders, key=lambda n: min(abs(self._xs[n] - x) for x in marks))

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
        is_ruled_row_by_row = len(self._ys) > 5 and len(bands) < (len(self._ys) - 1) / 3
        for band, columns in bands.items():
            printed = rows_of(x for xs in columns.values() for x in xs)
            rows = [row for row in printed if len(row) > 1]
            figures = sum(any(is_figure(line.text) for line in row) for row in rows)
            is_head = band < 2 and is_ruled_row_by_row and len(rows) < 4
            is_head = is_head or (not band and not figures and len(self._ys) > 2)
            is_spaced = len(rows) > 1 and all(self._has_room_above(row) for row in rows[1:])
            is_listed = figures > 1 or (len(rows) > 2 and len(self._ys) <= 4)
            if is_head or not (is_listed or is_spaced):
                continue
            # The label of a group of rows is a row.
            own = [row for row in printed if len(row) > 1 or row[0].bold or row[0].text[-1] == ":"]
            for row, column in product(own[1:], columns):
                y = min(line.top for line in row)
                yield Shape(self._xs[column], y, self._xs[column + 1], y)

    def _has_room_above(self, row: list[LineBox]) -> bool:
        top = min(line.top for line in row)
        return not any(0 < top - line.y < 1.1 * line.size for line in self._lines)


def _is_chart(cells: dict[tuple[range, range], list[list[LineBox]]]) -> bool:
    """Bars make a grid too, but one in which few boxes line up and few hold anything."""
    spanning = sum(len(rows) * len(columns) > 1 for rows, columns in cells)
    filled = [text for text in cells.values() if text]
    return spanning > 0.4 * len(cells) and len(filled) < 0.5 * len(cells)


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
