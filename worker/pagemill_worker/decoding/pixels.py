"""Operations on 8-bit pictures, grey (rows, columns) or colour (rows, columns, BGR)."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill_core.document.boxes import WHOLE_PAGE, Box
from pagemill_worker.decoding.interface import ImageRule, PageImage, Size

Pixels = NDArray[Any]

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_GREY_TOLERANCE = 6


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def turn(pixels: Pixels, rotation: int) -> Pixels:
    return cv2.rotate(pixels, _TURNS[rotation % 360]) if rotation % 360 else pixels


def grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def grey_if_colourless(pixels: Pixels) -> Pixels:
    """Grey is a third of the work from here on, and a smaller request."""
    if pixels.ndim == 2:
        return pixels
    # A coarse look settles most colour pages; the finer one catches a thin red line.
    for step in (16, 3):
        size = (-(-pixels.shape[1] // step), -(-pixels.shape[0] // step))
        blue, green, red = cv2.split(cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST))[:3]
        if max(cv2.norm(green, other, cv2.NORM_INF) for other in (blue, red)) > _GREY_TOLERANCE:
            return pixels
    return grey(pixels)


def marked_rows(mask: Pixels, margin: int) -> Pixels:
    """Whether each row is within `margin` of a mark. Work on a mask can skip the others."""
    marked = mask.max(axis=1, keepdims=True)
    return np.asarray(cv2.dilate(marked, np.ones((2 * margin + 1, 1), np.uint8))[:, 0] > 0)


def resize(pixels: Pixels, size: Size) -> Pixels:
    """Halves by averaging, then interpolates: every source pixel counts, at little cost."""
    while True:
        width, height = size_of(pixels)
        across, down = (2 if width >= 2 * size[0] else 1), (2 if height >= 2 * size[1] else 1)
        if across == down == 1:
            break
        even = pixels[: height - height % down, : width - width % across]
        pixels = cv2.resize(even, (width // across, height // down), interpolation=cv2.INTER_AREA)
    if (width, height) == size:
        return pixels
    growing = size[0] * size[1] > 1.2 * width * height
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC if growing else cv2.INTER_LINEAR)


def encode(pixels: Pixels, rule: ImageRule, bbox: Box = WHOLE_PAGE) -> PageImage:
    options = [cv2.IMWRITE_JPEG_QUALITY, rule.jpeg_quality] if rule.encoding == "jpeg" else []
    encoded, data = cv2.imencode(f".{rule.encoding}", np.ascontiguousarray(pixels), options)
    if not encoded:
        raise ValueError(f"the page could not be encoded as {rule.encoding}")
    return PageImage(data.tobytes(), f"image/{rule.encoding}", size_of(pixels), bbox)
