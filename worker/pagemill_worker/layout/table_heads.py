"""The head of a table without borders: titles of several lines, and titles over several columns."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pagemill_worker.layout.shapes import LineBox, Shape
from pagemill_worker.layout.text_patterns import is_figure, is_year

MOST_HEAD_LINES = 8


@dataclass(slots=True)
class Entry:
    """A cell."""

    first: int
    last: int
    """Columns."""
    lines: list[LineBox]


def crossed(columns: Sequence[Shape], shape: Shape) -> tuple[int, int]:
    first = bisect_right(columns, shape.left, key=lambda column: column.right)
    return first, max(first, bisect_left(columns, shape.right, key=lambda column: column.left))


def head_length(rows: Sequence[list[Entry]], rule_ys: Sequence[float]) -> int:
    """How many printed rows stand above the body. `rule_ys` are those across the whole table."""
    ys = [row[0].lines[0].y for row in rows]
    most = min(MOST_HEAD_LINES, len(rows) - 1)
    data = next((n for n, row in enumerate(rows[: most + 1]) if _is_data(row)), None)
    ruled = [
        n
        for n, (above, below) in enumerate(pairwise(ys[: (most if data is None else data) + 1]), 1)
        if bisect_left(rule_ys, above) != bisect_left(rule_ys, below)
    ]
    if ruled:
        return ruled[0] if data is None or len(ruled) > 3 else ruled[-1]
    # A lone label over the first figures names their group.
    while data and data > 1 and [entry.first for entry in rows[data - 1]] == [0]:
        data -= 1
    has_stub_above = any(row[0].first == 0 and len(row) > 1 for row in rows[: (data or 1) - 1])
    return 1 if not data or (has_stub_above and data > 2) else data


def head_rows(
    rows: Sequence[list[Entry]], columns: Sequence[Shape], rules: Sequence[Shape], em: float
) -> list[list[Entry]]:
    """A column's own title is in the last row, and each title of a group above its members."""
    titles: list[Entry] = []
    for index, row in enumerate(rows):
        for entry in row:
            if index < len(rows) - 1 or len(rows) == 1:
                _widen(entry, row, columns, rules, em)
            _stack(entry, titles, rules)
    depths: list[int] = []
    for title in reversed(titles):
        below = zip(reversed(titles), depths, strict=False)
        depths.append(max((d + 1 for t, d in below if _share_columns(t, title)), default=0))
    levels: list[list[Entry]] = [[] for _ in range(max(depths) + 1)]
    for title, depth in zip(reversed(titles), depths, strict=True):
        levels[depth].append(title)
    return [sorted(level, key=lambda entry: entry.first) for level in reversed(levels)]


def _is_data(row: list[Entry]) -> bool:
    texts = [entry.lines[0].text for entry in row if entry.first]
    figures = sum(bool(is_figure(text)) and not is_year(text) for text in texts)
    return row[0].first == 0 and 2 * figures > len(texts)


def _widen(
    entry: Entry, row: list[Entry], columns: Sequence[Shape], rules: Sequence[Shape], em: float
) -> None:
    """A title spans the columns that the short rule under it spans."""
    line = entry.lines[0]
    under = [r for r in rules if 0 < r.y - line.y < 2.6 * em and r.left < line.x < r.right]
    for rule in under[:1]:
        first, end = crossed(columns, rule)
        rivals = [other for other in row if other.first < end and other.last >= first]
        if (
            rivals == [entry]
            and (first or rule.y - line.y < 1.3 * em)
            and end - first < len(columns)
        ):
            entry.first, entry.last = min(first, entry.first), max(end - 1, entry.last)


def _stack(entry: Entry, titles: list[Entry], rules: Sequence[Shape]) -> None:
    """It goes on with the title above it, or is a new one."""
    line = entry.lines[0]
    above = next((title for title in reversed(titles) if _share_columns(title, entry)), None)
    if above and (above.first, above.last) == (entry.first, entry.last):
        last = above.lines[-1]
        is_ruled = any(last.y < r.y < line.y and r.left < line.x < r.right for r in rules)
        if not is_ruled and line.y - last.y < 1.8 * line.size:
            above.lines += entry.lines
            return
    titles.append(entry)


def _share_columns(one: Entry, other: Entry) -> bool:
    return one.first <= other.last and other.first <= one.last
