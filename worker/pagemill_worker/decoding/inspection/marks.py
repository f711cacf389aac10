"""What stands out from the paper on a picture of a page: marks, glyphs and lines of writing."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.pixels import Pixels

INK_CONTRAST = 40
"""Grey levels from the paper at which a mark is plainly ink."""

STRIP_HEIGHT = 48

_PAPER_STEP = 12
_STRIP_WIDTH = 256
_RIDGE_GLYPH = 4  # lines are sought at the scale where a glyph has this many pixels


@dataclass(frozen=True, slots=True)
class GlyphRun:
    """A run of glyphs, in pixels. The angle is in degrees, clockwise from left-to-right."""

    centre: tuple[float, float]
    thickness: float
    angle: float
    length: float


class Marks:
    """Everything is worked out when first asked for, as most pages need only a part."""

    def __init__(self, picture: Pixels, threshold: float | None = None) -> None:
        self.grey = pixels.grey(picture)
        self.size = pixels.size_of(picture)
        self._threshold = threshold
        self._ridges: dict[bool, tuple[Pixels, list[Sequence[int]]]] = {}
        self._strips: dict[tuple[GlyphRun, int], Pixels] = {}

    @cached_property
    def paper(self) -> Pixels:
        """A small picture of the page without its marks: white, stained, shaded or black."""
        step = max(1, min(_PAPER_STEP, min(self.size) // 12))
        samples = np.ascontiguousarray(self.grey[step // 2 :: step, step // 2 :: step])
        padded = cv2.copyMakeBorder(samples, 4, 4, 4, 4, cv2.BORDER_REFLECT)
        return cv2.medianBlur(cv2.medianBlur(padded, 5), 5)[4:-4, 4:-4]

    @cached_property
    def contrast(self) -> Pixels:
        """Each pixel's distance from the paper around it."""
        return cv2.absdiff(self.grey, cv2.resize(self.paper, self.size))

    @cached_property
    def mask(self) -> Pixels:
        """255 on the marks. Unless told otherwise, the threshold parts print from stains."""
        threshold = self._threshold
        if threshold is None:
            sample = np.ascontiguousarray(self.contrast[::3, ::5])
            threshold = max(INK_CONTRAST, cv2.threshold(sample, 0, 255, cv2.THRESH_OTSU)[0])
        return cv2.threshold(self.contrast, threshold, 255, cv2.THRESH_BINARY)[1]

    @cached_property
    def _components(self) -> tuple[Pixels, Pixels, Pixels]:
        """Labels, their boxes, and for each row of the mask its row of labels."""
        # Of a stretch of empty rows, only the first is labelled.
        marked = pixels.marked_rows(self.mask, 0)
        kept = marked | np.concatenate([[True], marked[:-1]])
        mask = self.mask[kept]
        # Short labels take less than half the time. Only a top left corner can open a new one.
        corners = np.count_nonzero(mask[1:, 1:] > (mask[:-1, 1:] | mask[1:, :-1])) + sum(self.size)
        kind = cv2.CV_16U if corners < 65_000 else cv2.CV_32S
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, ltype=kind)
        stats[1:, cv2.CC_STAT_TOP] = np.flatnonzero(kept)[stats[1:, cv2.CC_STAT_TOP]]
        return labels, stats, np.cumsum(kept) - 1

    def only(self, chosen: Pixels, step: int = 1) -> Pixels:
        """Every `step`th pixel of the mask, with only the chosen of `boxes` left in it."""
        shades = np.concatenate([[0], chosen * 255]).astype(np.uint8)
        labels, _, rows = self._components
        return shades.take(labels[rows[::step], ::step])

    @property
    def boxes(self) -> Pixels:
        """A row for each connected mark: left, top, width, height, area."""
        return self._components[1][1:]

    @cached_property
    def glyph_size(self) -> float:
        """The size of a typical glyph in pixels (about the x-height), or 0 without any."""
        width, height, area = self.boxes[:, 2:].T
        short, long = np.minimum(width, height), np.maximum(width, height)
        shaped = (area >= 4) & (short >= 2) & (long <= 12 * short)
        if not shaped.any():
            return 0.0
        # Weighted, or specks and the dots of a halftone would outvote the letters.
        sizes = np.sort(np.minimum(long, 1.3 * short)[shaped])
        weights = np.cumsum(np.minimum(sizes, 40))
        return float(sizes[np.searchsorted(weights, weights[-1] / 2)])

    @cached_property
    def is_glyph(self) -> Pixels:
        """For each of `boxes`: might it be a letter or a word, and not a rule or a picture?"""
        width, height = self.boxes[:, 2], self.boxes[:, 3]
        short, long = np.minimum(width, height), np.maximum(width, height)
        size = self.glyph_size
        is_rule = (long > 3 * size) & (short < 0.5 * size)
        return np.asarray((long >= size / 3) & (short <= 5 * size) & (long <= 20 * size) & ~is_rule)

    @cached_property
    def _glyph_density(self) -> Pixels:
        glyphs = self.only(self.is_glyph, max(1, round(self.glyph_size / 5)))
        scale = min(1.0, _RIDGE_GLYPH / max(1, self.glyph_size))
        return pixels.resize(glyphs, geometry.scaled(self.size, scale))

    @cached_property
    def grain(self) -> float:
        """How much more the glyphs line up across the page than down it: above 1 for rows."""
        density = self._glyph_density
        across, down = (_ridges(each, 8) for each in (density, cv2.transpose(density)))
        return (cv2.norm(across) + 1) / (cv2.norm(down) + 1)

    def lines(self, *, vertical: bool) -> Iterator[GlyphRun]:
        """The runs of glyphs along one axis, give or take some skew, the longest first."""
        if not self.glyph_size:
            return
        if vertical not in self._ridges:
            density = cv2.transpose(self._glyph_density) if vertical else self._glyph_density
            ridges = cv2.threshold(_ridges(density, 4), 10, 255, cv2.THRESH_BINARY)[1]
            outlines = cv2.findContours(ridges, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            long = (box for box in map(cv2.boundingRect, outlines) if box[2] >= 6 * _RIDGE_GLYPH)
            self._ridges[vertical] = ridges, sorted(long, key=_longest)
        ridges, boxes = self._ridges[vertical]
        scale = max(self.size) / max(ridges.shape)
        for left, top, length, height in boxes:
            if height > length / 2:
                continue
            ridge = ridges[top : top + height, left : left + length]
            thickness = cv2.countNonZero(ridge) / length
            if not 2 <= thickness <= length / 4:
                continue
            shape = cv2.moments(ridge, True)
            x = left + shape["m10"] / shape["m00"] + 0.5
            y = top + shape["m01"] / shape["m00"] + 0.5
            angle = math.degrees(math.atan2(shape["mu11"], shape["mu20"]))
            if vertical:
                x, y, angle = y, x, 90 - angle
            yield GlyphRun((x * scale, y * scale), thickness * scale, angle, length * scale)

    @property
    def print_size(self) -> float:
        """The x-height of Latin print in lines as tall as these, for Chinese glyphs are larger."""
        heights = []
        for line in itertools.islice(self.lines(vertical=self.grain < 1), 5):
            inked_rows = np.count_nonzero(self.strip(line).min(axis=1) < 128)
            heights.append(inked_rows / self.strip_scale(line))
        return min(self.glyph_size, 0.57 * float(np.percentile(heights or 0, 75)))

    def strip_scale(self, line: GlyphRun) -> float:
        return STRIP_HEIGHT / max(1.6 * line.thickness, 2.1 * self.glyph_size)

    def strip(self, line: GlyphRun, width: int = _STRIP_WIDTH) -> Pixels:
        """The middle of `line` as a line reader wants it: level, dark on white, full contrast."""
        if (line, width) not in self._strips:
            matrix = cv2.getRotationMatrix2D(line.centre, line.angle, self.strip_scale(line))
            matrix[:, 2] += np.subtract((width / 2, STRIP_HEIGHT / 2), line.centre)
            strip = cv2.warpAffine(self.contrast, matrix, (width, STRIP_HEIGHT))
            gain = 255 / max(1, int(strip.max()))
            self._strips[line, width] = 255 - cv2.convertScaleAbs(strip, alpha=gain)
        return self._strips[line, width]


def _ridges(density: Pixels, glyphs_long: int) -> Pixels:
    """Bright where a level stretch of so many glyphs is denser than the rows above and below."""
    along = cv2.blur(density, (glyphs_long * _RIDGE_GLYPH + 1, 1), borderType=cv2.BORDER_CONSTANT)
    around = cv2.blur(along, (1, 4 * _RIDGE_GLYPH + 1), borderType=cv2.BORDER_CONSTANT)
    return cv2.subtract(along, around)


def _longest(box: Sequence[int]) -> tuple[int, int]:
    # Past some length, the thinner ridge is the better one: it has not run into its neighbour.
    return -min(box[2], 40 * _RIDGE_GLYPH), box[3]
