"""The part of a page that holds one line, however it is turned or curved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike

_ENOUGH_LONG_LINES = 5
_MOST_ALIGNED = 200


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

    def scaled(self, scale: float) -> "Strip":
        sides = (side * scale for side in (self.x, self.y, self.width, self.height))
        x, y, width, height = sides
        return Strip(
            x, y, width, height, self.angle, (self.bend[0] / scale, self.bend[1] / scale**2)
        )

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
    """The median angle of the long lines, weighted by length, if there are enough to go by."""
    long = sorted((s for s in strips if s.width > 5 * s.height), key=lambda s: s.angle)
    lengths = np.cumsum([strip.width for strip in long])
    angle = long[int(np.searchsorted(lengths, lengths[-1] / 2))].angle if long else 0.0
    is_sure = len(long) >= _ENOUGH_LONG_LINES or len(strips) < 2 * len(long) + 4
    return angle if is_sure else _best_aligned(strips[:_MOST_ALIGNED], angle)


def in_rows(strips: Sequence[Strip]) -> list[Strip]:
    """From the top down, and from left to right within a row, however the page is skewed."""
    skew = skew_of(strips) if strips else 0
    heights = {strip: strip.y * math.cos(skew) - strip.x * math.sin(skew) for strip in strips}
    rows: list[list[Strip]] = []
    for strip in sorted(heights, key=heights.__getitem__):
        first = rows[-1][0] if rows else None
        if first and heights[strip] - heights[first] < min(strip.height, first.height) / 2:
            rows[-1].append(strip)
        else:
            rows.append([strip])
    return [strip for row in rows for strip in sorted(row, key=lambda each: each.x)]


def _best_aligned(strips: Sequence[Strip], guess: float) -> float:
    """On a page of short cells, the angle near `guess` at which most share a row or a left edge."""
    x, y, width, height = np.array([(s.x, s.y, s.width, s.height) for s in strips]).T
    slack = 0.15 * np.median(height)

    def aligned_pairs(angle: float) -> float:
        cos, sin = math.cos(angle), math.sin(angle)
        rows, lefts = y * cos - x * sin, x * cos + y * sin - width / 2
        return sum(np.exp(-(((at[:, None] - at) / slack) ** 2)).sum() for at in (rows, lefts)) / 2

    best: float = max(guess + np.radians(np.arange(-5, 5.05, 0.1)), key=aligned_pairs)
    return best if aligned_pairs(best) > aligned_pairs(guess) + 2 else guess
