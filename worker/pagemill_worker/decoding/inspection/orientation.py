"""Which way up a picture of a page is, and whether there is writing on it.

The grain of the glyphs gives the axis, and a tiny classifier confirms the usual case: upright.
Only in doubt are lines read, and a page is turned only if they read that way and no other.
"""

import itertools
import statistics
from collections.abc import Iterator

import cv2
import numpy as np

from pagemill_worker.decoding import pixels
from pagemill_worker.decoding.inspection.marks import STRIP_HEIGHT, Marks
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.lines.identification import TRIAL_LINES, TRIAL_WIDTH, identify
from pagemill_worker.lines.samples import Sample, read_sample, upright_chances

_CLEAR_GRAIN = 1.15
_CLASSIFIER_WIDTH = 192
_LINES_TO_READ = 6
_LEAST_GLYPHS = 12
_SMALLEST_PAGE = 256  # pixels; anything smaller is a cutting or an icon
_FIRST_CJK = "\u2e80"


def upright_rotation(marks: Marks) -> int:
    """The clockwise degrees that turn the page upright; 0 when unsure."""
    if max(marks.size) < _SMALLEST_PAGE or marks.is_glyph.sum() < _LEAST_GLYPHS:
        return 0
    if marks.grain > _CLEAR_GRAIN and (looks_upright(marks) or not _reads_upside_down(marks)):
        return 0
    # Upright rows on a page whose grain runs down may be just a sideways table's running head.
    if marks.grain > 1 / _CLEAR_GRAIN:
        rotation = _turn_that_reads(_strips(marks, vertical=False), 0)
        if rotation is not None or marks.grain > _CLEAR_GRAIN:
            return rotation or 0
    rotation = _turn_that_reads(_strips(marks, vertical=True), 270)
    return _quarter_turn_in_another_script(marks) if rotation is None else rotation


def _quarter_turn_in_another_script(marks: Marks) -> int:
    """Half a turn is left to the second reader's sample: to ask here would tax all handwriting."""
    lines = list(itertools.islice(marks.lines(vertical=True), TRIAL_LINES))
    if not lines or marks.grain > 1 / _CLEAR_GRAIN:
        return 0
    found = identify([marks.strip(line, TRIAL_WIDTH) for line in lines], is_thorough=False)
    return (90 if found.is_upside_down else 270) if found else 0


def looks_upright(marks: Marks) -> bool:
    """The cheap test. False means doubt."""
    if marks.grain < _CLEAR_GRAIN:
        return False
    lines = marks.lines(vertical=False)
    chances: list[float] = []
    for enough in (0.9, 0.75, 0.65, 0.55):
        strips = [marks.strip(line, _CLASSIFIER_WIDTH) for line in itertools.islice(lines, 2)]
        chances += upright_chances(strips) if strips else []
        if chances and statistics.fmean(chances) > enough:
            return True
    return False


def has_writing(marks: Marks) -> bool:
    """Whether some run of marks is surely text, and not a rule, a stain or a photograph."""
    if any(map(_looks_printed, _strips(marks, vertical=marks.grain < 1))):
        return True
    return any(read_sample(s).legible for s in _strips(marks, 2, vertical=marks.grain < 1))


def _strips(marks: Marks, most: int = _LINES_TO_READ, *, vertical: bool) -> Iterator[Pixels]:
    return map(marks.strip, itertools.islice(marks.lines(vertical=vertical), most))


def _reads_upside_down(marks: Marks) -> bool:
    """Settles most doubt, as over handwriting or an unknown script, with few readings."""
    strips = (each for each in _strips(marks, 3, vertical=False) if _may_be_letters(each))
    return any(read_sample(pixels.turn(strip, 180)).legible for strip in strips)


def _strokes(strip: Pixels) -> Pixels:
    """How many each of the middle rows crosses."""
    ink = strip[STRIP_HEIGHT // 5 : -STRIP_HEIGHT // 5] < 128
    return np.asarray(np.count_nonzero(ink[:, 1:] > ink[:, :-1], axis=1))


def _may_be_letters(strip: Pixels) -> bool:
    """False for a rule or an ornament, which is not worth reading."""
    return bool(np.count_nonzero(_strokes(strip) >= 5) >= 4)


def _looks_printed(strip: Pixels) -> bool:
    """Strokes of varied heights on clean paper, in any script."""
    strokes = _strokes(strip)
    return bool(
        np.mean(strip > 230) > 0.55
        and np.count_nonzero(strokes >= 5) >= STRIP_HEIGHT // 4
        and len(set(strokes)) >= 4
    )


def _turn_that_reads(strips: Iterator[Pixels], strip_rotation: int) -> int | None:
    """The turn on which two lines agree, or the page's only line. The strips are turned already."""
    votes: list[int] = []
    unreadable = 0
    for strip in strips:
        if (vote := _vote(strip, strip_rotation)) is None:
            unreadable += 1
        else:
            votes.append(vote)
        if len(votes) == 2 or 0 in votes or unreadable - 3 * len(votes) >= 3:
            break
    agreed = len(set(votes)) == 1 and (len(votes) == 2 or not unreadable)
    return votes[0] if agreed else 0 if 0 in votes else None


def _vote(strip: Pixels, rotation: int) -> int | None:
    reading = read_sample(strip)
    if reading.legible and rotation == 0:
        return 0
    flipped = pixels.turn(strip, 180)
    other = read_sample(flipped)
    if other.confidence > reading.confidence:
        strip, rotation, reading, other = flipped, rotation + 180, other, reading
    # A row of zeros reads either way up.
    if not reading.legible or reading.confidence < other.confidence + 0.1:
        return None
    return (rotation + 90 * _is_vertical_writing(strip, reading)) % 360


def _is_vertical_writing(strip: Pixels, reading: Sample) -> bool:
    """Whether the characters lie on their sides: the strip is a column of Chinese or Japanese.

    The recogniser reads such a column as well as a row, so each character is stood up to see
    whether it still reads. An upright one, turned that way, does not.
    """
    if sum(character >= _FIRST_CJK for character in reading.text) < len(reading.text) / 2:
        return False
    half = int(np.median(np.diff(reading.columns))) // 2
    cells = [
        pixels.turn(strip[:, column - half : column + half], 90)
        for column in reading.columns
        if 0 < half <= column <= strip.shape[1] - half
    ]
    if not cells:
        return False
    margin = max(0, STRIP_HEIGHT - 2 * half) // 2
    row = np.pad(np.hstack(cells), ((margin, margin), (0, 0)), constant_values=255)
    stood_up = read_sample(cv2.resize(row, (row.shape[1], STRIP_HEIGHT))).text
    return sum(character in reading.text for character in stood_up) > len(cells) / 2
