"""Parts a line of a PDF's own text where it runs from one cell of a table into the next."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line, Word
from pagemill_worker.layout.text_patterns import is_figure

MOST_POSTS = 4000
# In ems.
WIDE_SPACE = 0.36
NEARBY = 9
LONGEST_CELL = 8
"""In words. A longer line with wide spaces is justified prose."""
ROWS_THAT_AGREE = 2

Gap = tuple[float, float, float]
"""Its height on the page, its left and its right."""


def split_into_cells(
    lines: Sequence[Line], rulings: Sequence[Box], size: tuple[int, int]
) -> list[Line]:
    """At rulings, and at spaces that lie in line with those between other rows' cells."""
    aspect = size[1] / max(size[0], 1)
    posts = [b for b in rulings if b[2] - b[0] < (b[3] - b[1]) * aspect][:MOST_POSTS]
    exact = [line for line in lines if line.source == "text_layer" and not line.rotation]
    gaps, chosen = sorted(_gaps_between(exact)), set(map(id, exact))
    parts = []
    for line in lines:
        is_splittable = id(line) in chosen and len(line.words) > 1 and not line.latex
        xs = [*_ruled(line, posts), *_aligned(line, gaps, aspect)] if is_splittable else []
        parts += _split(line, sorted(xs)) if xs else [line]
    return parts


def _gaps_between(lines: Sequence[Line]) -> Iterator[Gap]:
    def row(line: Line) -> str:
        return f"{line.bbox[3]:.3f}"

    for _, same_row in groupby(sorted(lines, key=lambda x: (row(x), x.bbox[0])), key=row):
        yield from ((a.bbox[3], a.bbox[2], b.bbox[0]) for a, b in pairwise(same_row))


def _ruled(line: Line, posts: Sequence[Box]) -> Iterator[float]:
    left, top, right, bottom = line.bbox
    slack = (bottom - top) / 4
    for post in posts:
        if left < post[0] < right and post[1] < top + slack and bottom - slack < post[3]:
            yield (post[0] + post[2]) / 2


def _aligned(line: Line, gaps: Sequence[Gap], aspect: float) -> Iterator[float]:
    height, y = line.bbox[3] - line.bbox[1], line.bbox[3]
    if sum(not is_figure(word.text) for word in line.words) > LONGEST_CELL:
        return
    start, end = (bisect_left(gaps, (y + sign * NEARBY * height,)) for sign in (-1, 1))
    nearby = [gap for gap in gaps[start:end] if abs(gap[0] - y) > height / 2]
    ends = [gap[1] for gap in nearby]
    for before, after in pairwise(line.words if nearby else ()):
        left, right = before.bbox[2], after.bbox[0]
        is_typed = bool(after.spans) and after.spans[0].kind == "code"
        if is_typed and not is_figure(after.text):
            continue
        if right - left < WIDE_SPACE * height * aspect:
            # Titles that are set flush right over their figures may all but touch.
            flush = (
                sum(abs(end - x) < height * aspect / 8 for end in ends)
                for x in (left, after.bbox[2])
            )
            if min(flush) > ROWS_THAT_AGREE and any(
                gap[1] < right < gap[2] + height for gap in nearby
            ):
                yield (left + right) / 2
            continue
        # A column's cells end or begin together, give or take a letter or two.
        slack = 2 * height * aspect
        agree = [
            gap
            for gap in nearby
            if gap[1] < right
            and left < gap[2]
            and min(abs(gap[1] - left), abs(gap[2] - right)) < slack
        ]
        if len(agree) >= ROWS_THAT_AGREE:
            yield (left + right) / 2


def _split(line: Line, xs: Sequence[float]) -> list[Line]:
    def cell_of(word: Word) -> int:
        return bisect_left(xs, (word.bbox[0] + word.bbox[2]) / 2)

    _, top, _, bottom = line.bbox
    return [
        replace(
            line,
            text=" ".join(word.text for word in words),
            bbox=(min(w.bbox[0] for w in words), top, max(w.bbox[2] for w in words), bottom),
            words=words,
        )
        for words in (tuple(cell) for _, cell in groupby(line.words, key=cell_of))
    ]
