"""The second reader's quick look: short stretches of a few lines, spread over the page."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import median

import cv2
import numpy as np

from pagemill_core.document.boxes import BODY, Box, holds
from pagemill_core.document.lines import Line, Word
from pagemill_worker.decoding.inspection.marks import STRIP_HEIGHT, GlyphRun, Marks
from pagemill_worker.decoding.interface import PageSample
from pagemill_worker.lines import tesseract
from pagemill_worker.lines.identification import confidence_of, identify
from pagemill_worker.lines.recognition import shared_recogniser
from pagemill_worker.lines.strips import Strip
from pagemill_worker.lines.words import as_line

STRETCHES = 6
MOST_TRIES = 9
MOST_ILLEGIBLE_IN_A_ROW = 4
LEGIBLE = 0.9
GUESSABLE = 0.8
"""Handwriting reaches it, and a script that the recogniser lacks does not."""

# Reading costs by the pixel, and print is still legible when it is squeezed this far.
_CUT_WIDTH, _READ_WIDTH = 312, 208
_FOREIGN_WIDTH = 640
_CUT_CHARACTERS = 1.5
"""Of the two that are dropped at a stretch's ends, those that are no space or mark."""
_MOST_CANDIDATES = 150
_COLUMN_WIDTH = 0.3
_CLEAR_COLUMNS = 0.85


def sample_page(marks: Marks, known: Sequence[Box]) -> PageSample:
    """Of an upright page, outside the `known` boxes."""
    runs, lines, densities, illegible_in_a_row = _runs(marks, known), [], [], 0
    for run in islice(_spread(marks, runs) if runs else (), MOST_TRIES):
        lines.append(line := _read(marks, run))
        # Of a script that it lacks, the recogniser may be sure of a comma.
        if (line.confidence or 0) >= LEGIBLE and any(map(str.isalnum, line.text)):
            length = min(run.length, _CUT_WIDTH / marks.strip_scale(run))
            densities.append((sum(map(str.isalnum, line.text)) + _CUT_CHARACTERS) / length)
            illegible_in_a_row = 0
        else:
            illegible_in_a_row += 1
        if len(densities) == STRETCHES or illegible_in_a_row == MOST_ILLEGIBLE_IN_A_ROW:
            break
    # To ask Tesseract costs as much as five samples.
    is_strange = 2 * max(len(densities), sum(map(_is_guessable, lines))) < len(lines)
    if is_strange and (foreign := _in_another_script(marks, runs)):
        return foreign
    characters = median(densities or [0]) * sum(run.length for run in runs)
    return PageSample(tuple(lines), round(characters))


def _is_guessable(line: Line) -> bool:
    return (line.confidence or 0) >= GUESSABLE and sum(map(str.isalnum, line.text)) > 2


def _in_another_script(marks: Marks, runs: list[GlyphRun]) -> PageSample | None:
    if not tesseract.installed_models():
        return None
    chosen = sorted(islice(_spread(marks, runs), STRETCHES), key=lambda run: -run.length)
    strips = [marks.strip(run, _FOREIGN_WIDTH) for run in chosen]
    if not (found := identify(strips, is_thorough=False)):
        return None
    if found.is_upside_down:
        return PageSample(is_upside_down=True)
    lines, densities = [], []
    for run, read in zip(
        chosen, tesseract.read_lines(strips, found.model, tesseract.RAW_LINE), strict=True
    ):
        # The ends cut through a word, unless the script has no spaces.
        inner = read[1:-1] or read
        (x, y), (width, height) = run.centre, marks.size
        box = x / width, y / height, x / width, y / height
        words = tuple(Word(word.text, box, word.confidence) for word in inner)
        text = " ".join(word.text for word in words)
        lines.append(Line(text, box, words, "line_reader", confidence_of(inner)))
        length = min(run.length, _FOREIGN_WIDTH / marks.strip_scale(run))
        densities.append(sum(c.isalnum() for word in read for c in word.text) / length)
    return PageSample(tuple(lines), round(median(densities) * sum(run.length for run in runs)))


def _runs(marks: Marks, known: Sequence[Box]) -> list[GlyphRun]:
    width, height = marks.size
    found = islice(marks.lines(vertical=marks.grain < _CLEAR_COLUMNS), _MOST_CANDIDATES)
    places = {run: (run.centre[0] / width, run.centre[1] / height) for run in found}
    runs = [run for run in places if not any(holds(box, places[run]) for box in known)]
    return [run for run in runs if holds(BODY, places[run])] or runs


def _spread(marks: Marks, runs: list[GlyphRun]) -> Iterator[GlyphRun]:
    """At even steps through the writing, column by column, and then between those steps."""
    width = marks.size[0]
    runs = sorted(
        runs, key=lambda r: ((r.centre[0] - r.length / 2) / width // _COLUMN_WIDTH, r.centre[1])
    )
    # Squared, since a long line is more surely text, and fills a stretch.
    ends = np.cumsum([min(run.length / marks.glyph_size, 30) ** 2 for run in runs])
    order = [*range(0, STRETCHES, 2), *range(1, STRETCHES, 2)]
    steps = [(step + offset) / STRETCHES for offset in (0.5, 0.95, 0.2) for step in order]
    chosen = np.searchsorted(ends, np.multiply(steps, ends[-1])).tolist()
    yield from (runs[index] for index in dict.fromkeys(chosen))


def _read(marks: Marks, run: GlyphRun) -> Line:
    size = _READ_WIDTH, STRIP_HEIGHT
    squeezed = cv2.resize(marks.strip(run, _CUT_WIDTH), size, interpolation=cv2.INTER_AREA)
    whole = Strip((size[0] - 1) / 2, (size[1] - 1) / 2, *size, 0)
    read = shared_recogniser().read_level(cv2.cvtColor(squeezed, cv2.COLOR_GRAY2BGR), whole)
    scale = marks.strip_scale(run)
    place = Strip(*run.centre, _CUT_WIDTH / scale, STRIP_HEIGHT / scale, math.radians(run.angle))
    # The ends cut through a character.
    inner = replace(
        read,
        strip=place,
        characters=read.characters[1:-1],
        positions=read.positions[1:-1],
        confidences=read.confidences[1:-1],
    )
    return as_line(inner, marks.size)
