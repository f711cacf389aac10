"""Writing that a page shows outside its own text: in a logo, a screenshot, or drawn as shapes."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pagemill_core.document.boxes import holds
from pagemill_core.document.lines import Line
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.inspection.graphics import Graphics
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pdf.pdf_file import PdfPage
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.layout.shapes import grouped
from pagemill_worker.lines.detection import shared_detector
from pagemill_worker.lines.recognition import Transcript, shared_recogniser
from pagemill_worker.lines.scripts import with_other_scripts
from pagemill_worker.lines.strips import Strip
from pagemill_worker.lines.words import as_line

CLOSER = 1.7
"""The lines are read from a drawing this much larger than the one in which they were found."""
DETECTOR_SCALE = 0.7
SURE = 0.8
MOST_AREAS = 6
_PADDING = 24


def find(graphics: Graphics, known: Sequence[Line], size: Size) -> list[Strip]:
    strips: list[Strip] = []
    for left, top, right, bottom in _areas(graphics.unexplained_edges):
        part = cv2.cvtColor(graphics.grey[top:bottom, left:right], cv2.COLOR_GRAY2BGR)
        found = shared_detector().find(part, round(DETECTOR_SCALE * max(part.shape)))
        strips += (replace(strip, x=strip.x + left, y=strip.y + top) for strip in found)
    return [
        strip
        for strip in strips
        if not any(holds(line.bbox, (strip.x / size[0], strip.y / size[1])) for line in known)
    ]


def size_read(size: Size) -> Size:
    return geometry.scaled(size, CLOSER)


def read(
    page: PdfPage, rotation: int, strips: Sequence[Strip], size: Size, languages: Sequence[str]
) -> tuple[list[Transcript], list[Line]]:
    """Every strip's transcript, and a line for each that is surely writing."""
    if not strips:
        return [], []
    closer = size_read(size)
    grey = page.draw(geometry.turn_size(closer, rotation), in_grey=True)
    drawn = cv2.cvtColor(pixels.turn(grey, rotation), cv2.COLOR_GRAY2BGR)
    # The labels of a chart's axes run upwards.
    transcripts = [shared_recogniser().read_best(drawn, x.scaled(CLOSER), "up") for x in strips]
    transcripts = with_other_scripts(drawn, transcripts, languages, searches=False)
    sure = (t for t in transcripts if t.confidence >= SURE and sum(map(str.isalnum, t.text)) > 1)
    return transcripts, [_one_em_high(as_line(each, closer)) for each in sure]


def _one_em_high(line: Line) -> Line:
    """As the page's own lines are. The detector leaves a margin."""
    left, top, right, bottom = line.bbox
    margin = 0 if line.rotation else (bottom - top) / 8
    return replace(line, bbox=(left, top + margin, right, bottom - margin))


def _areas(edges: Pixels) -> list[tuple[int, int, int, int]]:
    """Bands of the page with marks that are shaped like words. The detector costs by the pixel."""
    if not edges.any():
        return []
    words = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((1, 9), np.uint8))
    outlines = cv2.findContours(words, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = [
        (left, top, left + width, top + height)
        for left, top, width, height in map(cv2.boundingRect, outlines)
        if height >= 6 and _is_lettered(edges[top : top + height, left : left + width])
    ]
    boxes.sort(key=lambda box: box[1])
    bands = grouped(boxes, lambda band, box: box[1] < max(b[3] for b in band) + 3 * _PADDING)
    height, width = edges.shape
    areas = []
    for band in bands if len(bands) <= MOST_AREAS else [boxes]:
        lefts, tops, rights, bottoms = zip(*band, strict=True)
        left, top = max(min(lefts) - 2 * _PADDING, 0), max(min(tops) - _PADDING, 0)
        right, bottom = max(rights) + 2 * _PADDING, max(bottoms) + _PADDING
        areas.append((left, top, min(right, width), min(bottom, height)))
    return areas


def _is_lettered(edges: Pixels) -> bool:
    """Dense strokes, where a chart's curves and bars leave their box mostly empty."""
    short, long = sorted(pixels.size_of(edges))
    return long > 14 and cv2.countNonZero(edges) > 0.25 * long * min(short, 40)
