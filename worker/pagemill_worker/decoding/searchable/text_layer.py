"""A page's words as a content stream that paints nothing."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from pagemill_core.document.boxes import Box, turn_box
from pagemill_core.document.lines import PlacedLine
from pagemill_worker.decoding.searchable.font import ADVANCE, DESCENT, NAME, Font
from pagemill_worker.lines.bidi import RIGHT_TO_LEFT

LEAST_ADVANCE = 0.2
"""In ems. Viewers take closer characters for one that is printed twice."""
LEAST_GAP = 0.2
"""In ems. Viewers join closer words, whatever space stands between them."""

_LEFT_TO_RIGHT = re.compile(r"(\d+(?:[.,:/]\d+)*|[A-Za-z]+)")
_MIRRORED = str.maketrans("()[]{}<>", ")(][}{><")


def text_layer(lines: Iterable[PlacedLine], paper: Box, rotation: int, font: Font) -> bytes:
    """`paper` is left, bottom, right and top in points. `rotation` turns it upright, clockwise."""
    operators = []
    for own, group in groupby(lines, key=lambda line: line.rotation):
        matrix, size = _upright(paper, (rotation + own) % 360)
        words = (word for line in group for word in _shown(line, size, font))
        operators += [f"q {matrix} cm BT 3 Tr", *words, "ET Q\n"]
    return "\n".join(operators).encode()


def _upright(paper: Box, rotation: int) -> tuple[str, tuple[float, float]]:
    left, bottom, right, top = paper
    matrix = {
        0: (1, 0, 0, 1, left, bottom),
        90: (0, 1, -1, 0, right, bottom),
        180: (-1, 0, 0, -1, right, top),
        270: (0, -1, 1, 0, left, top),
    }[rotation]
    width, height = right - left, top - bottom
    size = (height, width) if rotation % 180 else (width, height)
    return " ".join(f"{n:.3f}" for n in matrix), size


def _shown(line: PlacedLine, size: tuple[float, float], font: Font) -> Iterator[str]:
    """From left to right. A viewer finds the order of reading again, as for any printed line."""
    width, height = size
    words = [(turn_box(word.bbox, line.rotation), word.text) for word in line.words]
    if any(RIGHT_TO_LEFT.search(text) for _, text in words):
        words = sorted((box, _as_printed(text)) for box, text in words)
    starts = [box[0] for box, _ in words[1:]]
    for ((left, top, right, bottom), text), following in zip(words, [*starts, 0], strict=False):
        if following > left:
            gap = LEAST_GAP * (bottom - top) * height / width
            right = max(min(right, following - gap), (left + right) / 2)
        advance = max((right - left) * width / len(text), 0.1)
        em = max(min((bottom - top) * height, advance / LEAST_ADVANCE), 0.5)
        baseline = (1 - (top + bottom) / 2) * height - em * (0.5 + DESCENT / 1000)
        stretch = 100 * advance / (em * ADVANCE / 1000)
        # The space is narrow, so that it lies over no other word.
        yield (
            f"/{NAME} {em:.2f} Tf 1 0 0 1 {left * width:.2f} {baseline:.2f} Tm "
            f"{stretch:.1f} Tz {font.encode(text)} Tj 20 Tz {font.encode(' ')} Tj"
        )


def _as_printed(word: str) -> str:
    if not RIGHT_TO_LEFT.search(word):
        return word
    pieces = _LEFT_TO_RIGHT.split(word)
    turned = (x if n % 2 else x[::-1].translate(_MIRRORED) for n, x in enumerate(pieces))
    return "".join(list(turned)[::-1])
