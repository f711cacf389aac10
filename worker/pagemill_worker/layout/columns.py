"""Reading order: cuts the page along its gutters, tallest first, into single-column regions."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pagemill_worker.layout.shapes import LineBox, Shape, rows_of
from pagemill_worker.layout.text_patterns import list_marker, word_count

MAX_CUTS_DEEP = 40
MAX_PLACES = 48
MAX_TRIES = 60
"""Together these keep the time linear in the number of lines."""

# The share of a side's lines whose sentence goes on below.
SOME_PROSE = 0.2
RUNNING_PROSE = 0.4


@dataclass(slots=True)
class _Gutter:
    x: float
    top: float
    bottom: float
    """Of the nearest things that cross it; infinite where nothing does."""
    left: list[Shape]
    right: list[Shape]
    insets: list[Shape]
    ruled: bool
    """Rulings close it at both ends, as they do between the rows of a table."""

    def is_flush(self, em: float) -> bool:
        """It has two sides, and the right one begins here rather than further along."""
        return bool(self.left) and any(shape.left < self.x + 2 * em for shape in self.right)

    def merit(self) -> float:
        top = min(self.left[0].top, self.right[0].top)
        bottom = max(self.left[-1].bottom, self.right[-1].bottom)
        return (bottom - top) * (0.8 if self.insets else 1)


def regions(
    shapes: Sequence[Shape], rules: Sequence[Shape], em: float, depth: int = 0
) -> Iterator[list[Shape]]:
    """`rules` are the horizontal rulings: a gutter ends where one crosses it."""
    if not shapes:
        return
    shapes = sorted(shapes, key=lambda shape: shape.y)
    area = Shape.around(shapes)
    rules = [r for r in rules if area.top - 2 * em < r.y < area.bottom + 2 * em]
    places = _places(shapes, area, em) if depth < MAX_CUTS_DEEP else []
    found = [gutter for x in places for gutter in _gutters_at(x, shapes, rules, em)]
    found.sort(key=_Gutter.merit, reverse=True)
    gutter = next((each for each in found[:MAX_TRIES] if _parts_columns(each, em)), None)
    if gutter is None:
        yield shapes
        return
    _trim(gutter, em)
    inside = {*gutter.left, *gutter.right, *gutter.insets}
    middle = (gutter.left[0].y + gutter.right[-1].y) / 2
    above = [shape for shape in shapes if shape not in inside and shape.y < middle]
    below = [shape for shape in shapes if shape not in inside and shape.y >= middle]
    for part in (above, gutter.left, gutter.right, gutter.insets, below):
        yield from regions(part, rules, em, depth + 1)


def _places(shapes: Sequence[Shape], area: Shape, em: float) -> list[float]:
    """Where a column may begin: the left edges that have something wholly to their left."""
    first_end = min(shape.right for shape in shapes)
    step = max(em, area.width / MAX_PLACES)
    edges: dict[int, float] = {}
    for shape in shapes:
        if shape.left > first_end:
            lane = int(shape.left // step)
            edges[lane] = min(shape.left, edges.get(lane, math.inf))
    return sorted(edges.values())


def _gutters_at(
    x: float, shapes: Sequence[Shape], rules: Sequence[Shape], em: float
) -> Iterator[_Gutter]:
    start, end = x - 0.4 * em, x + 0.1 * em
    crossing = {rule for rule in rules if rule.left < x - 3 * em and rule.right > x + 2 * em}
    gutter = _Gutter(x, -math.inf, math.inf, [], [], [], False)
    for shape in sorted([*shapes, *crossing], key=lambda s: s.y) if crossing else shapes:
        if shape.left >= start:
            gutter.right.append(shape)
        elif shape.right <= end:
            gutter.left.append(shape)
        elif shape not in crossing and _is_inset(shape, gutter):
            gutter.insets.append(shape)
        else:
            if gutter.is_flush(em):
                gutter.bottom, gutter.ruled = shape.top, gutter.ruled and shape in crossing
                yield gutter
            gutter = _Gutter(x, shape.bottom, math.inf, [], [], [], shape in crossing)
    if gutter.is_flush(em):
        gutter.ruled = False
        yield gutter


def _is_inset(shape: Shape, gutter: _Gutter) -> bool:
    """A picture or a quotation that sits on the gutter, while the text runs on at both sides."""
    return all(
        any(
            isinstance(line, LineBox)
            and (line.wraps or line.continues)
            and line.bottom > shape.top - line.size
            and line.overlap_across(shape) < 0
            for line in side[-2:]
        )
        for side in (gutter.left, gutter.right)
    )


def _parts_columns(gutter: _Gutter, em: float) -> bool:
    """Tells a gutter from the gap between two columns of a table, whose cells start together."""
    areas = Shape.around(gutter.left), Shape.around(gutter.right)
    if areas[0].overlap_down(areas[1]) < 0.5 * em:
        # Unless the text turns from the foot of one column to the head of the next.
        return areas[1].top < areas[0].top and min(len(gutter.left), len(gutter.right)) > 5
    left = [row[-1] for row in rows_of(gutter.left) if isinstance(row[-1], LineBox)]
    right = [row[0] for row in rows_of(gutter.right) if isinstance(row[0], LineBox)]
    if not left or not right or (_is_list(left) and _is_list(right)):
        return True
    # Terms that stand out to the left of their definitions, each on a line of its own.
    if len(left) < 40 and not any(a.overlap_down(b) > 0 for a in left for b in right):
        return False
    terse, wordy = sorted((left, right), key=lambda side: (_wrapping(side), len(side)))
    longest = max(len(left), len(right))
    both_prose = _wrapping(terse) >= SOME_PROSE or sum(line.wraps for line in terse) > 2
    if gutter.ruled and longest < (7 if both_prose else 16):
        return False
    if both_prose:
        starts = [sum(not line.continues for line in side) for side in (left, right)]
        headed = all(any(line.size > 1.25 * em for line in side) for side in (left, right))
        long_paragraphs = min(starts) < 3 or longest > 5 * max(starts)
        in_step = min(_in_step(left, right, 0.25), _in_step(right, left, 0.25))
        return headed or long_paragraphs or in_step < 0.8
    if _wrapping(wordy) >= RUNNING_PROSE and len(wordy) > 3:
        return _in_step(terse, wordy) < 0.6 or (len(terse) == 1 and terse[0].width > 6 * em)
    wide = min(area.width for area in areas) > 6 * em
    facing = min(
        sum(line.overlap_down(area) > 0 for line in side)
        for side, area in ((left, areas[1]), (right, areas[0]))
    )
    return wide and facing > 1 and max(_in_step(left, right), _in_step(right, left)) < 0.4


def _wrapping(lines: Sequence[LineBox]) -> float:
    return sum(line.wraps for line in lines) / len(lines)


def _is_list(lines: Sequence[LineBox]) -> bool:
    items = sum(bool(list_marker(line.text)) and word_count(line.text) > 0 for line in lines)
    return items >= max(2, len(lines) / 2)


def _in_step(lines: Sequence[LineBox], others: Sequence[LineBox], ems: float = 0.6) -> float:
    """The share of paragraphs whose start is level with the start or middle of one of `others`."""
    anchors: list[float] = []
    for other in others:
        if other.continues and anchors:
            anchors[-1] = (anchors[-2] + other.y) / 2
        else:
            anchors += [other.y, other.y]
    anchors.sort()
    starts = [
        line
        for line in lines
        if not line.continues and others[0].top < line.bottom and line.top < others[-1].bottom
    ]
    level = sum(
        bisect_left(anchors, line.y - ems * line.size)
        < bisect_left(anchors, line.y + ems * line.size)
        for line in starts
    )
    return level / max(len(starts), 1)


def _trim(gutter: _Gutter, em: float) -> None:
    """Gives back the short lines that belong to the full-width text above and below."""
    left, right = gutter.left, gutter.right
    if len(left) > 1 and left[0].bottom < right[0].top and left[0].top - gutter.top < 0.7 * em:
        del left[0]
    if gutter.bottom == math.inf:
        return
    end = max(shape.bottom for shape in right)
    for index in range(max(1, len(left) - 3), len(left)):
        if left[index].top > max(end, left[index - 1].bottom + 0.8 * em):
            del left[index:]
            return
