"""Sizes under an image rule, and boxes under quarter turns."""

import math

from pagemill_core.document.boxes import Box
from pagemill_worker.decoding.interface import ImageRule, Size

PDF_DPI = 200
"""The resolution at which a PDF page has its own size in pixels."""

# Whatever the rule, no image is larger than JPEG can hold or a model server would take.
_MAX_SIDE = 65_000
_MAX_PIXELS = 40_000_000


def page_scale(size: Size, rule: ImageRule, *, scalable: bool) -> float:
    """The scale that `dpi` and `longest_side` ask for. Only a scalable page grows to meet them."""
    cap = rule.longest_side / max(size) if rule.longest_side else math.inf
    if scalable and rule.dpi:
        return min(rule.dpi / PDF_DPI, cap)
    return cap if scalable and rule.longest_side else min(1.0, cap)


def fit(size: tuple[float, float], rule: ImageRule) -> Size:
    """Brings `size` within the rule's bounds on area, in whole multiples."""
    step = rule.multiple_of
    least, most = rule.min_pixels or 0, min(rule.max_pixels or _MAX_PIXELS, _MAX_PIXELS)
    width, height = max(size[0], 1), max(size[1], 1)
    area = width * height
    scale = min(math.sqrt(min(max(area, least), most) / area), _MAX_SIDE / max(width, height))
    steps = (width * scale / step, height * scale / step)

    columns, rows = (max(1, round(count)) for count in steps)
    if columns * rows * step**2 < least:
        columns, rows = (math.ceil(count) for count in steps)
    if columns * rows * step**2 > most:
        columns, rows = (max(1, math.floor(count)) for count in steps)
        # A sliver's short side was rounded up to one step; its long side pays for that.
        columns, rows = (min(count, max(1, most // step**2)) for count in (columns, rows))
    return columns * step, rows * step


def scaled(size: tuple[float, float], scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def turn_size(size: Size, rotation: int) -> Size:
    return (size[1], size[0]) if rotation % 180 else size


def box_size(box: Box, size: tuple[float, float]) -> tuple[float, float]:
    return (box[2] - box[0]) * size[0], (box[3] - box[1]) * size[1]


def pixel_box(box: Box, size: Size, padding: int = 0) -> tuple[int, int, int, int]:
    """The pixels of `box`: at least one, and all on the page, whatever a model made up."""

    def span(ends: tuple[float, float], length: int) -> tuple[int, int]:
        start = min(max(round(min(ends) * length) - padding, 0), length - 1)
        return start, min(max(round(max(ends) * length) + padding, start + 1), length)

    (left, right), (top, bottom) = span(box[::2], size[0]), span(box[1::2], size[1])
    return left, top, right, bottom


def fraction_box(pixels: tuple[float, float, float, float], size: Size) -> Box:
    return pixels[0] / size[0], pixels[1] / size[1], pixels[2] / size[0], pixels[3] / size[1]
