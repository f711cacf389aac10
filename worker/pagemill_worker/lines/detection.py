"""Finds the lines of text on a page."""

import math
from functools import cache

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_worker.lines.models import DETECTOR, open_model
from pagemill_worker.lines.strips import Strip

MAX_SIDE = 2400
MAX_ENLARGEMENT = 2.5
LEAST_THICKNESS = 13
GOOD_THICKNESS = 20
"""Of a line, in the pixels that the model sees."""

STRIDE = 32
TEXT_PIXEL = 0.3
TEXT_LINE = 0.5
GROWTH = 1.6
"""The model marks a line's core; this is the ratio by which it was taught to shrink lines."""


class Detector:
    def __init__(self, threads: int) -> None:
        self._model = open_model(DETECTOR, threads)

    def find(self, page: MatLike, side: int) -> list[Strip]:
        """Looks at the BGR page `side` pixels long, and again closer if its print is small."""
        longest = max(page.shape[:2])
        scale = min(side / longest, MAX_ENLARGEMENT)
        strips = self._find_at(page, scale)
        if len(strips) < 10:
            return strips
        thickness = float(np.percentile([min(s.width, s.height) for s in strips], 30))
        closer = min(GOOD_THICKNESS / thickness, MAX_SIDE / longest, MAX_ENLARGEMENT)
        if thickness * scale < LEAST_THICKNESS and closer > 1.2 * scale:
            return self._find_at(page, closer) or strips
        return strips

    def _find_at(self, page: MatLike, scale: float) -> list[Strip]:
        width, height = (max(1, round(side * scale)) for side in page.shape[1::-1])
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        small = cv2.resize(page, (width, height), interpolation=how)
        padded = cv2.copyMakeBorder(
            small, 0, -height % STRIDE, 0, -width % STRIDE, cv2.BORDER_REPLICATE
        )
        batch = cv2.dnn.blobFromImage(padded, 1 / 127.5, mean=(127.5,) * 3)
        chances = self._model.run(None, {"x": batch})[0][0, 0, :height, :width]
        cores = cv2.dilate((chances > TEXT_PIXEL).astype(np.uint8), np.ones((2, 2), np.uint8))
        outlines, _ = cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        found = (_core(outline, chances) for outline in outlines)
        return [_grown(core, scale) for core in found if core]


shared_detector = cache(lambda: Detector(1))
"""One for the process, loaded when it is first needed."""


def _core(outline: MatLike, chances: MatLike) -> Strip | None:
    (x, y), (width, height), degrees = cv2.minAreaRect(outline)
    left, top, columns, rows = cv2.boundingRect(outline)
    inside = np.zeros((rows, columns), np.uint8)
    cv2.drawContours(inside, [outline], 0, 1, cv2.FILLED, offset=(-left, -top))
    chance = chances[top : top + rows, left : left + columns][inside > 0].mean()
    if min(width, height) < 2 or chance < TEXT_LINE:
        return None
    quarters = round(degrees / 90)
    if quarters % 2:
        width, height = height, width
    straight = Strip(x, y, width, height, math.radians(degrees - 90 * quarters))
    if width < 8 * height or inside.sum() > 0.75 * width * height:
        return straight
    ys, xs = np.nonzero(inside)
    return _curved(straight, xs + left - x, ys + top - y)


def _curved(straight: Strip, xs: MatLike, ys: MatLike) -> Strip:
    """Follows the course of the core's pixels, if that makes the strip much thinner."""
    cos, sin = math.cos(straight.angle), math.sin(straight.angle)
    along, across = xs * cos + ys * sin, ys * cos - xs * sin
    course = np.polyfit(along, across, 3)
    height = float(np.ptp(across - np.polyval(course, along)))
    if not 2 < height < 0.8 * straight.height:
        return straight
    cube, square, slope, offset = course.tolist()
    angle = straight.angle + math.atan(slope)
    return Strip(*straight.point(0, offset), straight.width, height, angle, (square, cube))


def _grown(core: Strip, scale: float) -> Strip:
    """The whole line, in the page's own pixels."""
    margin = GROWTH * core.width * core.height / (core.width + core.height)
    width, height = (core.width + margin) / scale, (core.height + margin) / scale
    bend = core.bend[0] * scale, core.bend[1] * scale**2
    return Strip(core.x / scale, core.y / scale, width, height, core.angle, bend)
