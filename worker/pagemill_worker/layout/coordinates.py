"""Between boxes in fractions of the page and the shapes that layout works with."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_core.document.spans import Span, Spans
from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.layout.shapes import LineBox, Shape, spaced
from pagemill_worker.layout.text_patterns import is_wide
from pagemill_worker.lines.bidi import reads_right_to_left


class Coordinates:
    """The page in pixels, mirrored or turned so that its script runs rightwards and downwards."""

    def __init__(self, lines: Sequence[Line], size: tuple[int, int]) -> None:
        self._width, self._height = max(size[0], 1), max(size[1], 1)
        self._mirrored = self._turned = False
        text = "".join(line.text for line in lines)
        others = (self.line(line) for line in lines if not line.text.isascii())
        upright = sum(len(x.text) for x in others if x.turned and is_wide(x.text[0]))
        self._turned = upright > len(text) / 2
        self._mirrored = self._turned or reads_right_to_left(text)
        self.page = self.shape((0, 0, 1, 1))

    def line(self, line: Line) -> LineBox:
        shape, text = self.shape(line.bbox), " ".join(printable(line.text).split())
        if styled := _styled(line):
            text = "".join(span.text for span in styled)
        is_turned = len(text) > 2 and shape.height > 2 * shape.width
        size = shape.width if is_turned else shape.height
        sides = shape.left, shape.top, shape.right, shape.bottom
        return LineBox(
            *sides, (line,), text, size, bool(line.bold), latex=line.latex, styled=styled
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


def _styled(line: Line) -> Spans:
    if not any(word.spans for word in line.words):
        return ()
    words = (word.spans or (Span(word.text),) for word in line.words)
    cleaned = ([replace(s, text=printable(s.text).strip()) for s in word] for word in words)
    return spaced(tuple(span for span in word if span.text) for word in cleaned)
