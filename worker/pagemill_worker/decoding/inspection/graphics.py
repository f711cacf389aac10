"""Finds what is drawn rather than written on a level page: rulings, pictures and marks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_core.document.boxes import Box, holds, middle
from pagemill_core.document.lines import Line, Word
from pagemill_worker.decoding.geometry import fraction_box
from pagemill_worker.decoding.inspection.drawn_marks import (
    check_boxes,
    dashes_in_rows,
    lone_dashes,
    thin_ink,
    with_check_boxes,
)
from pagemill_worker.decoding.pixels import marked_rows
from pagemill_worker.layout.text_patterns import list_marker, word_count

CONTRAST = 22
"""Grey levels across an edge. Paper texture and JPEG noise stay below it."""
LEAST_PICTURE = 0.008
"""Of the page's area."""

Pixels = tuple[int, int, int, int]


class Graphics:
    def __init__(self, grey: MatLike, lines: Sequence[Line], *, shows_text: bool = True) -> None:
        """Unless it `shows_text`, the picture is of the page without its `lines`."""
        self._shows_text = shows_text
        self.grey = grey
        self._is_bare = np.ptp(grey) <= CONTRAST
        self._height, self._width = grey.shape
        boxes = [self._pixels(line.bbox) for line in lines]
        sizes = [min(right - left, bottom - top) for left, top, right, bottom in boxes]
        self._em = max(6, round(float(np.median(sizes or [max(grey.shape) / 80]))))
        self._text = np.zeros_like(grey)
        for left, top, right, bottom in boxes:
            self._text[top:bottom, left:right] = 255
        self._ruled = np.zeros_like(grey)
        self.unexplained_edges = np.zeros_like(grey)
        """Those of neither text nor rulings."""
        rulings = [] if self._is_bare else list(self._find_rulings())
        pictures = [] if self._is_bare else list(self._find_pictures())
        free = [box for box in rulings if not any(_within(box, p, self._em) for p in pictures)]
        self.rulings = [fraction_box(box, (self._width, self._height)) for box in free]
        self.pictures = [fraction_box(box, (self._width, self._height)) for box in pictures]

    def with_drawn_marks(self, lines: Sequence[Line], shown: MatLike) -> list[Line]:
        """Adds check boxes, bullets and lone dashes. `shown` is the page with all its text."""
        if self._is_bare:
            return list(lines)
        size, em = (self._width, self._height), self._em
        ink = thin_ink(self.grey, em)
        ruled = cv2.dilate(self._ruled, np.ones((5, 5), np.uint8))
        if not cv2.countNonZero(cv2.subtract(ink, ruled)):
            return list(lines)
        boxes = list(check_boxes(ink, shown, em))
        placed = ((fraction_box(box, size), is_ticked) for box, is_ticked in boxes)
        lines = with_check_boxes(list(lines), placed, size)
        for (left, top, right, bottom), _ in boxes:
            self._text[top - 1 : bottom + 1, left - 1 : right + 1] = 255
        lines = [self._with_bullet(line) for line in lines]
        explained = cv2.dilate(cv2.bitwise_or(self._ruled, self._text), np.ones((3, 3), np.uint8))
        dashes = [fraction_box(box, size) for box in lone_dashes(cv2.subtract(ink, explained), em)]
        free = (d for d in dashes if not any(holds(box, middle(d)) for box in self.pictures))
        return [*lines, *dashes_in_rows(free, lines)]

    def _with_bullet(self, line: Line) -> Line:
        """The models often pass over a bullet: a lone dot or dash just before a line."""
        left, top, _, bottom = self._pixels(line.bbox)
        em = bottom - top
        start = max(0, left - round(2.8 * em))
        window = self.grey[top:bottom, start : max(start, left - em // 6)]
        if (
            min(window.shape) < 6
            or not word_count(line.text)
            or list_marker(line.text)
            or np.ptp(window) < 3 * CONTRAST
        ):
            return line
        marks = np.abs(window - np.median(window)) > np.ptp(window) / 2
        x, y, width, height = cv2.boundingRect(marks.astype(np.uint8))
        is_dot = 0.18 * em <= min(width, height) <= max(width, height) <= 0.6 * em
        is_dash = 3 * height < width and 0.25 * em < width < em
        if (
            (is_dash or (is_dot and max(width, height) <= 1.4 * min(width, height)))
            and x + width < window.shape[1]
            and marks.sum() > 0.65 * width * height
            and abs(y + height / 2 - em / 2) < 0.2 * em
            and x > 0
            and not self._text[top + em // 2, start + x]
        ):
            box = ((start + x) / self._width, *line.bbox[1:])
            end = (start + x + width) / self._width
            bullet = Word("•", (box[0], box[1], end, box[3]), line.confidence)
            return replace(line, text=f"• {line.text}", bbox=box, words=(bullet, *line.words))
        return line

    def _find_rulings(self) -> Iterator[Pixels]:
        """Long straight edges, so that the border of a shaded cell counts as a drawn line does."""
        level = self._straight(self._edges(across=True), 2.5, across=True)
        # A post has no edges where a rule crosses it.
        upright = self._edges(across=False)
        crossed, ems = cv2.bitwise_or(upright, level), 1.4 if self._shows_text else 1.1
        upright = cv2.bitwise_and(self._straight(crossed, ems, across=False), upright)
        yield from self._rulings_in(level, across=True)
        yield from self._rulings_in(upright, across=False)

    def _edges(self, *, across: bool) -> MatLike:
        gradient = cv2.morphologyEx(self.grey, cv2.MORPH_GRADIENT, _kernel(1, 3, across))
        return cv2.threshold(gradient, CONTRAST, 255, cv2.THRESH_BINARY)[1]

    def _straight(self, edges: MatLike, ems: float, *, across: bool) -> MatLike:
        return _morphed(edges, cv2.MORPH_OPEN, _kernel(round(ems * self._em) | 1, 1, across))

    def _rulings_in(self, straight: MatLike, *, across: bool) -> Iterator[Pixels]:
        joined = _morphed(straight, cv2.MORPH_CLOSE, _kernel(self._em // 2 | 1, 3, across))
        for outline in cv2.findContours(joined, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, width, height = cv2.boundingRect(outline)
            area = np.s_[y : y + height, x : x + width]
            drawn = joined[area] > 0
            thin = drawn.sum() < 0.7 * self._em * max(width, height)
            # A level stroke in a line may underline it. An upright one can only be a letter's.
            is_free = not (across or self._shows_text) or self._text[area][drawn].mean() < 150
            if thin and is_free and (across or height > 0.9 * self._em):
                self._ruled[area][drawn] = 255
                if min(width, height) < self._em + 0.02 * max(width, height):
                    yield x, y, x + width, y + height

    def _find_pictures(self) -> Iterator[Pixels]:
        """Patches of edges that neither text nor rulings explain."""
        em, square = self._em, np.ones((3, 3), np.uint8)
        gradient = cv2.morphologyEx(self.grey, cv2.MORPH_GRADIENT, square)
        edges = cv2.threshold(gradient, 2 * CONTRAST, 255, cv2.THRESH_BINARY)[1]
        edges = cv2.subtract(edges, cv2.dilate(self._text, np.ones((em // 2 | 1,) * 2, np.uint8)))
        loose = cv2.subtract(edges, cv2.dilate(self._ruled, square, iterations=2))
        self.unexplained_edges = loose
        if not loose.any():
            return
        patches = _morphed(edges, cv2.MORPH_DILATE, np.ones((em | 1, em | 1), np.uint8))
        for outline in cv2.findContours(patches, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, width, height = cv2.boundingRect(outline)
            area = np.s_[y : y + height, x : x + width]
            if (
                width * height > LEAST_PICTURE * self.grey.size
                and min(width, height) > max(4 * em, max(width, height) / 8)
                and self._text[area].mean() < 0.12 * 255
                and cv2.countNonZero(loose[area]) > 0.2 * cv2.countNonZero(edges[area])
                and cv2.countNonZero(loose[area]) > 0.008 * width * height
            ):
                yield x + em // 2, y + em // 2, x + width - em // 2, y + height - em // 2

    def _pixels(self, box: Box) -> Pixels:
        sides = (self._width, self._height) * 2
        left, top, right, bottom = (
            min(max(round(value * side), 0), side) for value, side in zip(box, sides, strict=True)
        )
        return left, top, right, bottom


def _morphed(mask: MatLike, operation: int, kernel: MatLike) -> MatLike:
    """Only near its marks. Without its text, most of a page is bare."""
    rows, result = marked_rows(mask, len(kernel) // 2 + 1), np.zeros_like(mask)
    left, _, width, _ = cv2.boundingRect(mask)
    columns = slice(max(left - kernel.shape[1], 0), left + width + kernel.shape[1])
    if width:
        result[rows, columns] = cv2.morphologyEx(mask[rows, columns], operation, kernel)
    return result


def _kernel(along: int, athwart: int, across: bool) -> MatLike:
    return np.ones((athwart, along) if across else (along, athwart), np.uint8)


def _within(inner: Pixels, outer: Pixels, slack: int) -> bool:
    return all(
        inner[i] >= outer[i] - slack and inner[i + 2] <= outer[i + 2] + slack for i in (0, 1)
    )
