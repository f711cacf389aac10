"""From a page's transcripts to its blocks and lines, by way of a level copy of the page."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_core.document.boxes import Box, rounded
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.page import Page
from pagemill_worker.decoding.inspection.graphics import Graphics
from pagemill_worker.engines.cpu.lettering import Run, mark_bold, measure
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.lines.recognition import Transcript
from pagemill_worker.lines.strips import Strip, skew_of
from pagemill_worker.lines.words import moved

GRAPHICS_SIDE = 1600


def lay_out(page: MatLike, transcripts: Sequence[Transcript]) -> Page:
    grey = cv2.cvtColor(page, cv2.COLOR_BGR2GRAY)
    runs = mark_bold([run for each in transcripts for run in measure(grey, each)])
    level = _Level(grey, skew_of([each.strip for each in transcripts]))
    lines = [_line(run, level) for run in runs]
    graphics = Graphics(level.image, lines)
    blocks, lines = arrange(
        graphics.with_drawn_marks(lines, level.image),
        level.size,
        rulings=graphics.rulings,
        pictures=graphics.pictures,
    )
    placed = tuple(replace(b, bbox=b.bbox and rounded(level.on_page(b.bbox))) for b in blocks)
    return Page(placed, lines=tuple(moved(line, level.on_page) for line in lines))


def _line(run: Run, level: "_Level") -> Line:
    words = tuple(
        Word(text, level.box_of(strip), round(sure, 3), spans)
        for text, strip, sure, spans in run.words
    )
    box, confidence = (
        level.box_of(run.strip),
        round(fmean(word.confidence for word in run.words), 3),
    )
    return Line(run.text, box, words, "line_reader", confidence, run.bold, run.latex, run.rotation)


class _Level:
    """The page turned so that its lines are horizontal, on a canvas that holds all of it."""

    def __init__(self, grey: MatLike, skew: float) -> None:
        height, width = grey.shape
        self._page_size = width, height
        self._scale = min(1.0, GRAPHICS_SIDE / max(width, height))
        cos, sin = math.cos(skew) * self._scale, abs(math.sin(skew)) * self._scale
        self.size = math.ceil(width * cos + height * sin), math.ceil(width * sin + height * cos)
        centre = width / 2, height / 2
        self._matrix = cv2.getRotationMatrix2D(centre, math.degrees(skew), self._scale)
        self._matrix[:, 2] += np.divide(self.size, 2) - centre
        self.image = cv2.warpAffine(grey, self._matrix, self.size, borderMode=cv2.BORDER_REPLICATE)

    def box_of(self, strip: Strip) -> Box:
        middle = self._matrix @ (strip.x, strip.y, 1) / self.size
        half = np.multiply((strip.width, strip.height), self._scale) / 2 / self.size
        left, top, right, bottom = np.append(middle - half, middle + half).tolist()
        return left, top, right, bottom

    def on_page(self, box: Box) -> Box:
        corners = np.array([(x, y) for x in box[::2] for y in box[1::2]]) * self.size
        back = cv2.transform(corners[None], cv2.invertAffineTransform(self._matrix))[0]
        xs, ys = np.clip(back / self._page_size, 0, 1).T.tolist()
        return min(xs), min(ys), max(xs), max(ys)
