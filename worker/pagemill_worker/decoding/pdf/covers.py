"""Words that a PDF paints over: blacked out, or whited out to be typed anew."""

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pypdfium2.raw as raw

from pagemill_core.document.boxes import Box

# In points. Rules and strike-throughs are thinner.
_LEAST_SIDE = 3
# Both of a line's height: across the line, and along it.
_ACROSS, _ALONG = 0.55, 0.4
_AT_ONCE = 256

_Points = tuple[float, float]


class Path(NamedTuple):
    handle: Any
    matrix: Any
    """From the coordinates of what holds the path to fractions of the page."""


class Lettering(NamedTuple):
    bbox: Box
    is_level: bool
    text_object: int
    """Its address."""


def covered(
    words: list[Lettering], paths_before: dict[int, int], paths: list[Path], page_size: _Points
) -> set[int]:
    """The indexes of the words that have a letter or more under a later, opaque rectangle.

    `paths_before` is by the address of a text object.
    """
    before = [paths_before.get(word.text_object, 0) for word in words]
    if not (last_cover := _last_covers(words, before, paths, page_size)):
        return set()
    # Of a text that is drawn twice in one place PDFium gives only the first, though the last shows.
    given = {word.text_object for word in words}
    repeats = {_bounds(item): count for item, count in paths_before.items() if item not in given}
    return {
        index
        for index, place in last_cover.items()
        if place >= repeats.get(_bounds(words[index].text_object), 0)
    }


def _bounds(address: int) -> tuple[float, ...]:
    sides = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(ctypes.cast(address, raw.FPDF_PAGEOBJECT), *sides)
    return tuple(round(side.value, 1) for side in sides)


def _last_covers(
    words: list[Lettering], before: list[int], paths: list[Path], page_size: _Points
) -> dict[int, int]:
    """For each covered word, the place among the paths of the last rectangle over it."""
    candidates = list(_large_quadrilaterals(paths))
    if not (words and candidates):
        return {}
    boxes = np.multiply([word.bbox for word in words], page_size * 2)
    sizes = boxes[:, 2:] - boxes[:, :2]
    is_level = np.array([[word.is_level] for word in words])
    length, height = np.where(is_level, sizes, sizes[:, ::-1]).T
    least = np.stack([np.minimum(_ALONG * height, 0.8 * length), _ACROSS * height], axis=1)
    least = np.where(is_level, least, least[:, ::-1])

    found: dict[int, int] = {}
    for start in range(0, len(candidates), _AT_ONCE):
        places, bounds = zip(*candidates[start : start + _AT_ONCE], strict=True)
        fills = np.multiply(bounds, page_size * 2)[:, None]
        hits = np.array(places)[:, None] >= before
        for axis in (0, 1):
            far = np.minimum(fills[..., axis + 2], boxes[:, axis + 2])
            hits &= far - np.maximum(fills[..., axis], boxes[:, axis]) > least[:, axis]
        for row in np.flatnonzero(hits.any(axis=1)):
            if _is_opaque_rectangle(paths[places[row]]):
                found |= dict.fromkeys(np.flatnonzero(hits[row]).tolist(), places[row])
    return found


def _large_quadrilaterals(paths: list[Path]) -> Iterator[tuple[int, Box]]:
    sides = left, bottom, right, top = [ctypes.c_float() for _ in range(4)]
    for place, (handle, matrix) in enumerate(paths):
        if (
            4 <= raw.FPDFPath_CountSegments(handle) <= 6
            and raw.FPDFPageObj_GetBounds(handle, *sides)
            and min(right.value - left.value, top.value - bottom.value) >= _LEAST_SIDE
        ):
            yield place, matrix.on_rect(left.value, bottom.value, right.value, top.value)


def _is_opaque_rectangle(path: Path) -> bool:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path.handle, fill, stroke)
    if (
        fill.value == raw.FPDF_FILLMODE_NONE
        or raw.FPDFPageObj_HasTransparency(path.handle)
        or raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(path.handle)) > 0
    ):
        return False
    own, x, y = raw.FS_MATRIX(), ctypes.c_float(), ctypes.c_float()
    raw.FPDFPageObj_GetMatrix(path.handle, own)
    corners = set()
    for index in range(raw.FPDFPath_CountSegments(path.handle)):
        raw.FPDFPathSegment_GetPoint(raw.FPDFPath_GetPathSegment(path.handle, index), x, y)
        point = own.a * x.value + own.c * y.value + own.e, own.b * x.value + own.d * y.value + own.f
        corners.add(tuple(round(side, 4) for side in path.matrix.on_point(*point)))
    return len(corners) == 4 and all(len(set(sides)) == 2 for sides in zip(*corners, strict=True))
