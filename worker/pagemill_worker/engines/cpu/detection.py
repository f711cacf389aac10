"""Finds the lines of text on a page."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_worker.engines.cpu.models import open_model

FIRST_SIDE = 1280
OTHER_SIDES = (1600, 960, 480)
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


@dataclass(frozen=True, slots=True)
class Strip:
    """A turned rectangle around one line, in pixels."""

    x: float
    y: float
    width: float
    height: float
    angle: float
    """Clockwise, in radians, within an eighth of a turn."""


class Detector:
    def __init__(self, threads: int) -> None:
        self._model = open_model("det", threads)

    def find(self, page: MatLike) -> list[Strip]:
        """Looks at a small copy of the BGR page, and closer only where the print is small."""
        side = max(page.shape[:2])
        scale = min(FIRST_SIDE / side, MAX_ENLARGEMENT)
        strips = self._find_at(page, scale)
        if not strips:
            # A lone line, a faint one or a huge one shows at some scales and not at others.
            stretched = cv2.normalize(page, page.copy(), 0, 255, cv2.NORM_MINMAX)
            scales = (min(other / side, MAX_ENLARGEMENT) for other in OTHER_SIDES)
            return next(filter(None, (self._find_at(stretched, s) for s in scales)), [])
        thickness = float(np.percentile([min(s.width, s.height) for s in strips], 30))
        closer = min(GOOD_THICKNESS / thickness, MAX_SIDE / side, MAX_ENLARGEMENT)
        if thickness * scale < LEAST_THICKNESS and closer > 1.2 * scale:
            return self._find_at(page, closer) or strips
        return strips

    def _find_at(self, page: MatLike, scale: float) -> list[Strip]:
        size = max(1, round(page.shape[1] * scale)), max(1, round(page.shape[0] * scale))
        small = cv2.resize(
            page, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        )
        padded = cv2.copyMakeBorder(
            small, 0, -size[1] % STRIDE, 0, -size[0] % STRIDE, cv2.BORDER_REPLICATE
        )
        batch = cv2.dnn.blobFromImage(padded, 1 / 127.5, mean=(127.5,) * 3)
        chances = self._model.run(None, {"x": batch})[0][0, 0, : size[1], : size[0]]
        cores = cv2.dilate((chances > TEXT_PIXEL).astype(np.uint8), np.ones((2, 2), np.uint8))
        outlines, _ = cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        strips = []
        for outline in outlines:
            (x, y), (width, height), degrees = cv2.minAreaRect(outline)
            if min(width, height) < 2 or _mean_within(outline, chances) < TEXT_LINE:
                continue
            quarters = round(degrees / 90)
            if quarters % 2:
                width, height = height, width
            margin = GROWTH * width * height / (width + height)
            sides = (value / scale for value in (x, y, width + margin, height + margin))
            strips.append(Strip(*sides, angle=math.radians(degrees - 90 * quarters)))
        return strips


def _mean_within(outline: MatLike, chances: MatLike) -> float:
    left, top, width, height = cv2.boundingRect(outline)
    inside = np.zeros((height, width), np.uint8)
    cv2.drawContours(inside, [outline], 0, 1, cv2.FILLED, offset=(-left, -top))
    return float(cv2.mean(chances[top : top + height, left : left + width], inside)[0])
