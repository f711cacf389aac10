"""Finds and reads every line of a page."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import mode

import cv2
from cv2.typing import MatLike

from pagemill_worker.cores import usable_cores
from pagemill_worker.engines.cpu.formulas import with_formulas
from pagemill_worker.lines.detection import Detector
from pagemill_worker.lines.recognition import SURE, Recogniser, Transcript
from pagemill_worker.lines.scripts import with_other_scripts
from pagemill_worker.lines.strips import Strip

# The longest side at which the detector sees the page.
USUAL_SIDE = 1280
POSTER_SIDE = 384
LAST_RESORT_SIDES = (1920, 800)

FEW_LINES = 5
LEGIBLE = 0.5
"""The recogniser's confidence below which a strip is taken for a smudge or an ornament."""


class Reader:
    def __init__(self) -> None:
        cores = usable_cores()
        cv2.setNumThreads(1)
        self._detector = Detector(cores)
        self._recogniser = Recogniser()
        self._threads = ThreadPoolExecutor(cores, thread_name_prefix="reader")

    def transcribe(
        self, page: MatLike, stop: threading.Event, languages: Sequence[str] = ()
    ) -> list[Transcript]:
        """Takes a BGR page. Some may be empty. Once `stop` is set, the result is incomplete."""

        def look(page: MatLike, side: int) -> list[Transcript]:
            lines = self._with_turned_cells(page, self._look(page, side, stop))
            return lines if stop.is_set() else with_other_scripts(page, lines, languages)

        lines = look(page, USUAL_SIDE)
        if sum(bool(line.text) for line in lines) < FEW_LINES:
            # Huge letters show only from afar; close up, bits of their edges pass for lines.
            afar = look(page, POSTER_SIDE)
            lines = afar if _area_read(afar) > 2 * _area_read(lines) else lines
        for side in LAST_RESORT_SIDES:
            if not any(line.text for line in lines):
                stretched = cv2.normalize(page, page.copy(), 0, 255, cv2.NORM_MINMAX)
                lines = look(stretched, side) or lines
        return lines

    def legible(self, page: MatLike, transcripts: list[Transcript]) -> list[Transcript]:
        """Those worth laying out, with the formulas among them read as such."""
        lines = [line for line in transcripts if line.text]
        legible = [line for line in lines if line.confidence >= LEGIBLE] or lines
        return with_formulas(page, legible, self._recogniser)

    def _with_turned_cells(self, page: MatLike, lines: list[Transcript]) -> list[Transcript]:
        """A short figure reads any way round. Among turned words, it is turned as they are."""
        turned = [
            line for line in lines if line.rotation and line.confidence >= SURE and line.ems > 2
        ]
        if len(turned) < FEW_LINES - 1:
            return lines
        direction = mode(line.direction for line in turned)
        xs = [line.strip.x + side * line.strip.width for line in turned for side in (-1, 1)]
        ys = [line.strip.y + side * line.strip.height for line in turned for side in (-1, 1)]

        def read(line: Transcript) -> Transcript:
            strip = line.strip
            is_among = min(xs) < strip.x < max(xs) and min(ys) < strip.y < max(ys)
            if line.direction == direction or not is_among or strip.height < 0.6 * strip.width:
                return line
            again = self._recogniser.read_turned(page, strip, direction)
            is_fuller = len(again.text) > len(line.text) or again.confidence > line.confidence
            return again if again.confidence >= SURE and is_fuller else line

        return list(map(read, lines))

    def _look(self, page: MatLike, side: int, stop: threading.Event) -> list[Transcript]:
        def read(strip: Strip) -> Transcript | None:
            return None if stop.is_set() else self._recogniser.read_best(page, strip)

        strips = [] if stop.is_set() else self._detector.find(page, side)
        return [line for line in self._threads.map(read, strips) if line]


def _area_read(lines: list[Transcript]) -> float:
    return sum(
        line.strip.width * line.strip.height
        for line in lines
        if line.confidence > 0.8 or (line.is_foreign and line.ems > 10)
    )
