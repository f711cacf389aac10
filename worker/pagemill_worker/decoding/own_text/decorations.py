"""What lies over a PDF's words: links, and strokes that cancel them."""

from collections.abc import Sequence

import cv2
import numpy as np

from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import Link
from pagemill_worker.decoding.pdf.words import PdfWord
from pagemill_worker.decoding.pixels import Pixels

CONTRAST = 50
# Of a word's height, from its top: the middle of its small letters.
BAND = 0.35, 0.68
LEAST_STRUCK_SHARE = 0.7


def mark_links(words: Sequence[PdfWord], links: Sequence[tuple[Box, Link]]) -> None:
    if not (links and words):
        return
    left, top, right, bottom = np.array([word.bbox for word in words]).T
    for box, link in links:
        shared = np.minimum(right, box[2]) - np.maximum(left, box[0])
        is_level = (box[1] < (top + bottom) / 2) & ((top + bottom) / 2 < box[3])
        for index in np.flatnonzero(
            is_level & (2 * shared > np.minimum(right - left, box[2] - box[0]))
        ):
            words[int(index)].link = link


def mark_struck(words: Sequence[PdfWord], bare: Pixels) -> None:
    """`bare` is the page without its text."""
    level = [word for word in words if not (word.rotation % 180 or word.is_oblique or word.latex)]
    if not level or np.ptp(bare) < CONTRAST:
        return
    height, width = bare.shape
    # Thin, and darker than both sides: not the edge of a fill.
    strokes = cv2.morphologyEx(bare, cv2.MORPH_BLACKHAT, np.ones((7, 1), np.uint8)) > CONTRAST
    sums = cv2.integral(strokes.view(np.uint8))
    left, top, right, bottom = (
        np.nan_to_num([w.bbox for w in level]).clip(0, 1) * ((width, height) * 2)
    ).T
    x0, x1 = left.astype(int), right.astype(int)
    y0, y1 = ((top + share * (bottom - top)).astype(int) for share in BAND)
    ink = sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]
    crossed = np.flatnonzero(ink > LEAST_STRUCK_SHARE * np.maximum(x1 - x0, 3))
    for index in crossed.tolist():
        band = strokes[y0[index] : y1[index]]
        row = band[band[:, x0[index] : x1[index]].sum(axis=1).argmax()]
        if row[x0[index] : x1[index]].mean() < LEAST_STRUCK_SHARE:
            continue
        start, end = _run_around(row, (x0[index] + x1[index]) // 2)
        em = bottom[index] - top[index]
        beside = (np.abs(top - top[index]) < em / 2) & (right > start) & (left < end)
        # A chart's grid or a form's line runs on beyond the words.
        bare_length = (end - start) - (right[beside] - left[beside]).sum()
        level[index].is_struck = bool(bare_length < em * (1 + 0.6 * beside.sum()))


def _run_around(row: Pixels, x: int) -> tuple[int, int]:
    gaps = np.concatenate([[-1], np.flatnonzero(~row), [len(row)]])
    at = max(int(np.searchsorted(gaps, x)), 1)
    return int(gaps[at - 1]) + 1, int(gaps[at])
