"""A model's coordinates to a box on the page."""

import re
from collections.abc import Sequence

from pagemill_core.document.boxes import Box

_NUMBER = re.compile(r"-?[0-9]++(?:\.[0-9]++)?")


def numbers_in(text: str) -> list[float]:
    return [float(number) for number in _NUMBER.findall(text)]


def to_box(corners: Sequence[float], width: float, height: float) -> Box | None:
    """Clamped to the page, with its corners in order. None unless it has an area."""
    if len(corners) != 4:
        return None
    left, right = sorted(_fraction(x, width) for x in corners[::2])
    top, bottom = sorted(_fraction(y, height) for y in corners[1::2])
    return (left, top, right, bottom) if left < right and top < bottom else None


def _fraction(coordinate: float, extent: float) -> float:
    return round(min(max(0.0, coordinate / extent), 1.0), 4)
