"""The second reader's thorough look: every line of a page, or chosen words once more."""

import time
from collections.abc import Sequence

import cv2

from pagemill_core.document.boxes import Box, holds
from pagemill_core.document.lines import Line
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.interface import CloseLook, ImageRule
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.decoding.rendering import Page
from pagemill_worker.lines.detection import shared_detector
from pagemill_worker.lines.recognition import Transcript, shared_recogniser
from pagemill_worker.lines.scripts import with_other_scripts
from pagemill_worker.lines.strips import Strip, in_rows
from pagemill_worker.lines.words import as_line

_RULE = ImageRule(dpi=200, longest_side=3200)
_DETECTOR_SIDE = 960


def read_lines(
    page: Page, rotation: int, known: Sequence[Box], languages: Sequence[str], seconds: float
) -> tuple[Line, ...]:
    """All lines outside the `known` boxes. Those for which `seconds` were too few are empty."""
    deadline = time.monotonic() + seconds
    picture = _upright(page, rotation)
    width, height = size = pixels.size_of(picture)
    strips = [
        strip
        for strip in shared_detector().find(picture, _DETECTOR_SIDE)
        if not any(holds(box, (strip.x / width, strip.y / height)) for box in known)
    ]
    transcripts = [
        shared_recogniser().read(picture, strip)
        if time.monotonic() < deadline
        else Transcript(strip, [], [], [], [], "across")
        for strip in in_rows(strips)
    ]
    if time.monotonic() < deadline - seconds / 2:
        transcripts = with_other_scripts(picture, transcripts, languages)
    return tuple(as_line(transcript, size) for transcript in transcripts)


def read_words(page: Page, rotation: int, boxes: Sequence[Box]) -> tuple[CloseLook, ...]:
    """One for each box."""
    picture, looks = _upright(page, rotation), []
    for box in boxes:
        left, top, right, bottom = geometry.pixel_box(box, pixels.size_of(picture))
        width, height = right - left, bottom - top
        strip = Strip((left + right) / 2, (top + bottom) / 2, width + height / 3, height, 0)
        read = shared_recogniser().read_level(picture, strip)
        text = "".join(character[0] for character in read.characters)
        looks.append(
            CloseLook(text, tuple(read.confidences), tuple(map(tuple, read.digit_chances)))
        )
    return tuple(looks)


def _upright(page: Page, rotation: int) -> Pixels:
    scale = geometry.page_scale(page.size, _RULE, scalable=page.scalable)
    picture = pixels.turn(page.draw(geometry.scaled(page.size, scale)), rotation)
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture
