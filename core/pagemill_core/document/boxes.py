"""Places on a page."""

from collections.abc import Iterable

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright page."""

WHOLE_PAGE: Box = (0.0, 0.0, 1.0, 1.0)
BODY: Box = (0.05, 0.1, 0.95, 0.9)
"""Outside it lie running heads and notes in the margin, which a model may leave out."""
DECIMALS = 4
"""Finer than a pixel, and short in JSON."""


def rounded(box: Box) -> Box:
    left, top, right, bottom = (round(side, DECIMALS) for side in box)
    return left, top, right, bottom


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def on_page(box: Box, part: Box) -> Box:
    """For a box that is given in fractions of one part of the page."""
    left, top, right, bottom = part
    width, height = right - left, bottom - top
    return (
        left + box[0] * width,
        top + box[1] * height,
        left + box[2] * width,
        top + box[3] * height,
    )


def middle(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def holds(box: Box, point: tuple[float, float]) -> bool:
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def turn_box(box: Box, rotation: int) -> Box:
    """Where `box` lies once its page is turned clockwise by `rotation` degrees."""
    left, top, right, bottom = box
    for _ in range(rotation // 90 % 4):
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return left, top, right, bottom
