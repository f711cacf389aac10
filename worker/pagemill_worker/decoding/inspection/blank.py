"""Whether a page is certainly blank. In doubt it is not: the model then has the last word."""

import itertools
import math

import cv2
import numpy as np

from pagemill_worker.decoding import pixels
from pagemill_worker.decoding.inspection.marks import INK_CONTRAST, Marks
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.lines.identification import TRIAL_LINES, TRIAL_WIDTH, identify
from pagemill_worker.lines.samples import read_sample

_FAINTEST_CONTRAST = 7
_SPECK = 0.005  # of the page's mean side: about a millimetre on A4
_DUSTY = 10  # specks
_EDGE_BAND = 0.07
_SMALLEST_SCAN = 500  # pixels; a smaller picture is a cutting, and its edges hold content
_SHARP = 0.62  # of a mark's contrast, gained from one pixel to the next but one
_MOST_LINES = 80
_SURELY_WRITTEN = 100  # glyphs


def is_blank(picture: Pixels, marks: Marks) -> bool:
    """True for bare paper, with at most specks, a scanner's edges and print showing through."""
    if marks.is_glyph.sum() > _SURELY_WRITTEN and marks.glyph_size > _speck_size(marks.mask):
        return False
    if not _is_bare(marks):
        return False
    if picture.ndim == 2:
        return True
    # Red on green can be all one grey.
    blue, _, red = cv2.split(picture)
    return not any(_content(Marks(channel, INK_CONTRAST * 1.5)).any() for channel in (blue, red))


def _is_bare(marks: Marks) -> bool:
    paper = _inside_edges(marks.paper)
    if int(paper.max()) - int(paper.min()) > 1.5 * INK_CONTRAST or _content(marks).any():
        return False
    noise = float(np.median(marks.contrast[::7, ::7]))
    # Smoothing lifts a faint stroke out of a scanner's noise.
    smooth = cv2.GaussianBlur(marks.grey, (3, 3), 0) if noise >= 1 else marks.grey
    faint = Marks(smooth, max(_FAINTEST_CONTRAST, 3.5 * noise))
    content = _content(faint) & ~_near(_near(_specks(marks)))
    return not _has_cluster(content) or (
        _is_show_through(faint, content) and not _is_another_script(faint)
    )


def _inside_edges(picture: Pixels) -> Pixels:
    rows, columns = (int(side * _EDGE_BAND) for side in picture.shape)
    return picture[rows : picture.shape[0] - rows, columns : picture.shape[1] - columns]


def _speck_size(picture: Pixels) -> float:
    return max(2.0, min(8.0, _SPECK * math.sqrt(picture.size)))


def _content(marks: Marks) -> Pixels:
    """The mask without a scanner's edges; empty if only specks would remain."""
    left, top, width, height, area = marks.boxes.T
    across, down = marks.size
    if min(marks.size) < _SMALLEST_SCAN:
        keep = area > 0
    else:
        touches = (np.minimum(left, top) <= 1) | (left + width >= across - 1)
        touches |= top + height >= down - 1
        in_side = (left + width < across * _EDGE_BAND) | (left > across * (1 - _EDGE_BAND))
        in_end = (top + height < down * _EDGE_BAND) | (top > down * (1 - _EDGE_BAND))
        is_edge = (in_side | in_end) & touches
        is_edge |= (in_side & (height > 12 * width)) | (in_end & (width > 30 * height))
        is_frame = (width > across / 2) & (height > down / 2)
        if is_frame.any() and not _inside_edges(marks.only(is_frame)).any():
            is_edge |= is_frame
        keep = ~is_edge
    content = marks.mask if keep.all() else marks.only(keep)
    is_written = _has_cluster(content) and (_has_row(content) or not _is_dust(marks, keep))
    return content if is_written else np.zeros_like(content)


def _has_cluster(mask: Pixels) -> bool:
    """Whether any mark is larger than a speck, or tiny marks stand in a row."""
    return _largest(mask) > _speck_size(mask) or _has_row(mask)


def _has_row(mask: Pixels) -> bool:
    return _largest(_near(mask)) > 4 * _speck_size(mask) + 4


def _is_dust(marks: Marks, kept: Pixels) -> bool:
    """Whether each larger mark is two of the page's specks that touch: as thick, and as dark."""
    lengths, areas = marks.boxes[:, 2:4].max(axis=1), marks.boxes[:, 4]
    is_large = kept & (lengths > _speck_size(marks.mask))
    is_speck = kept & ~is_large
    if is_speck.sum() < _DUSTY or areas[is_large].max() > 2 * np.median(areas[is_speck]):
        return False
    side = int(np.median(lengths[is_speck])) | 1
    dark = marks.contrast > 0.75 * np.median(marks.contrast[marks.only(is_speck) > 0])
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    solid = cv2.morphologyEx(dark.astype(np.uint8) * 255, cv2.MORPH_OPEN, disc)
    return side > 1 and _largest(cv2.subtract(marks.only(is_large), solid)) <= 1


def _largest(mask: Pixels) -> int:
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return max((max(cv2.boundingRect(outline)[2:]) for outline in outlines), default=0)


def _near(mask: Pixels) -> Pixels:
    return cv2.dilate(mask, np.ones((5, 5), np.uint8))


def _specks(marks: Marks) -> Pixels:
    """Alone or in pairs."""
    return marks.only(marks.boxes[:, 2:4].max(axis=1, initial=0) <= 2 * _speck_size(marks.mask))


def _is_show_through(faint: Marks, content: Pixels) -> bool:
    """Print on the other side is faint, and either blurred by the paper or legible in a mirror."""
    peak = cv2.dilate(faint.contrast, np.ones((7, 7), np.uint8))
    peaks = peak[content > 0]
    darkest = np.percentile(peaks, 99.9)
    if darkest > INK_CONTRAST or darkest > 1.5 * np.median(peaks) + _FAINTEST_CONTRAST:
        return False

    slope = cv2.morphologyEx(faint.grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_sharp = (content > 0) & (slope > _SHARP * peak + _FAINTEST_CONTRAST / 2)
    blurred = not _has_cluster(is_sharp.astype(np.uint8))
    lines = list(itertools.islice(faint.lines(vertical=faint.grain < 1), _MOST_LINES))
    if not lines:
        return bool(blurred and darkest < INK_CONTRAST / 2)

    strips = [faint.strip(line) for line in lines]
    # Not by one line alone: a scrap of Cyrillic can pass for Latin in a mirror.
    sample = strips[:6]
    mirrored = 2 * sum(_reads_either_way_up(cv2.flip(strip, 1)) for strip in sample) >= len(sample)
    if blurred:
        # What the recogniser cannot read may be pencil or another script, unless it is a page of
        # lines too faint for anybody.
        is_haze = len(lines) >= 5 and darkest < INK_CONTRAST / 2
        return mirrored or (is_haze and not any(map(_reads_either_way_up, strips[:2])))
    return mirrored and not any(read_sample(strip).legible for strip in strips)


def _is_another_script(faint: Marks) -> bool:
    """To the recogniser, faded Cyrillic is Latin in a mirror, and other scripts are haze."""
    lines = itertools.islice(faint.lines(vertical=faint.grain < 1), TRIAL_LINES)
    strips = [faint.strip(line, TRIAL_WIDTH) for line in lines]
    return bool(strips and identify(strips, is_thorough=False))


def _reads_either_way_up(strip: Pixels) -> bool:
    return any(read_sample(pixels.turn(strip, turn)).legible for turn in (0, 180))
