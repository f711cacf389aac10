"""The part of a page that holds one line, however it is turned or curved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike


@dataclass(frozen=True, slots=True)
class Strip:
    """In pixels, with `x` and `y` at its middle."""

    x: float
    y: float
    width: float
    height: float
    angle: float
    """Clockwise, in radians, within an eighth of a turn."""
    bend: tuple[float, float] = (0, 0)
    """The square and cube terms of a curved line's course, as on the photo of an open book."""

    def point(self, along: float, across: float) -> tuple[float, float]:
        """Where an offset from the middle lies on the page, were the strip straight."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return self.x + along * cos - across * sin, self.y + along * sin + across * cos

    def cut_from(self, page: MatLike) -> MatLike:
        """The strip's pixels, straight, level and at their own scale."""
        along, across = (
            np.arange(count, dtype=np.float32) - (count - 1) / 2
            for count in (max(1, round(self.width)), max(1, round(self.height)))
        )
        course = across[:, None] + along**2 * (self.bend[0] + self.bend[1] * along)
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        xs, ys = self.x + along * cos - course * sin, self.y + along * sin + course * cos
        return cv2.remap(page, xs, ys, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def skew_of(strips: Sequence[Strip]) -> float:
    """The median angle of the long lines, weighted by length."""
    long = sorted((s for s in strips if s.width > 5 * s.height), key=lambda s: s.angle)
    if not long:
        return 0.0
    lengths = np.cumsum([strip.width for strip in long])
    return long[int(np.searchsorted(lengths, lengths[-1] / 2))].angle
