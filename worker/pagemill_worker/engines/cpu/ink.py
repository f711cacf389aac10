"""A line's ink at a fixed height, and what it shows that the recogniser passes over."""

import re
from collections.abc import Sequence

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

Ink = NDArray[np.float32]
"""0 for paper and 1 for the darkest stroke, whatever their colours."""
Places = NDArray[np.float64]
"""The column of the ink at each character's middle."""
Mask = NDArray[np.bool_]

WORKING_HEIGHT = 48

_PLAIN, _RAISED = "0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻"
_TO_RAISED = str.maketrans(_PLAIN, _RAISED)
_ENDS_IN_FIGURES = re.compile(
    rf"(\S+?)([-−{_PLAIN[:10]}{_RAISED}]*[0-9{_RAISED[:10]}])(?=[.,;:)]?(?:\s|$))"
)


def ink_of(crop: MatLike, scale: float) -> Ink:
    size = max(2, round(crop.shape[1] * scale)), WORKING_HEIGHT
    crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    dark, paper, light = np.percentile(crop[::2, ::2], (2, 50, 98))
    rim = np.median(crop[[3, 6, -7, -4]])
    paper, stroke = (light, dark) if (rim + paper) / 2 >= (dark + light) / 2 else (dark, light)
    ink = (crop.astype(np.float32) - paper) / ((stroke - paper) or 1)
    return np.asarray(np.clip(1.15 * ink - 0.15, 0, 1), np.float32)


def with_superscripts(
    read: Sequence[str], ink: Ink, places: Places, baseline: float, em: float
) -> list[str]:
    """The model often reads small, raised digits as plain ones, which turns 2,450¹ into 2,4501."""
    characters, spelt = list(read), "".join(character[0] for character in read)
    band = ink[: max(1, round(baseline + 0.05 * em))] > 0.4
    band[: max(0, round(baseline - 1.05 * em))] = False
    for word in _ENDS_IN_FIGURES.finditer(spelt):
        start, end = word.span(2)
        rises = [_rise(band, x, baseline, em) for x in places[start - 1 : end].tolist()]
        count = next((n for n, rise in enumerate(rises[::-1]) if rise < 0.25), len(rises))
        # A hyphen is always off the baseline. The sign of a power is higher still.
        while 0 < count < len(rises) and spelt[end - count] in "-−" and rises[-count] < 0.42:
            count -= 1
        if 0 < count < min(len(rises), 5) and 0 <= rises[-count - 1] < 0.12:
            characters[end - count : end] = spelt[end - count : end].translate(_TO_RAISED)
    return characters


def _rise(band: Mask, x: float, baseline: float, em: float) -> float:
    """How far above the baseline the ink around `x` ends, in ems; -1 without any."""
    columns = band[:, max(0, round(x - 0.12 * em)) : round(x + 0.16 * em) + 1]
    rows = np.flatnonzero(columns.any(axis=1))
    return max(0, (baseline - rows[-1]) / em) if len(rows) else -1


def is_struck(ink: Ink, left: int, right: int, baseline: float, em: float) -> bool:
    """One thin, unbroken stroke runs through the word's small letters, and ends with the line."""
    top, bottom = (max(0, round(baseline - ems * em)) for ems in (0.44, 0.14))
    if right - left < 0.9 * em or bottom - top < 4:
        return False
    band = ink[top:bottom]
    cover = (band[:, left + 1 : right - 1] > 0.5).mean(axis=1)
    stroke = cover > 0.985
    is_border = (band[stroke][:, [0, -1]] > 0.5).all(axis=1).any()
    return bool(stroke.any() and stroke.sum() < 0.17 * em and cover.min() < 0.7 and not is_border)


def stroke_width(ink: Ink) -> float:
    """Twice the area over the outline's length."""
    outline = np.abs(np.diff(ink, axis=0)).sum() + np.abs(np.diff(ink, axis=1)).sum()
    return float(2 * ink.sum() / outline) if outline else 0.0


def true_spans(mask: Mask) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
