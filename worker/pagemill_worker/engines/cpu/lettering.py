"""Measures the ink of a transcript: its cells and words, and how large and how bold it is."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from pagemill_core.document.spans import Span, Spans
from pagemill_worker.engines.cpu.ink import (
    WORKING_HEIGHT,
    Ink,
    Mask,
    Places,
    ink_of,
    is_struck,
    stroke_width,
    true_spans,
    with_superscripts,
)
from pagemill_worker.engines.cpu.spacing import is_typed, spaced
from pagemill_worker.layout.text_patterns import ends_sentence, is_wide, word_count
from pagemill_worker.lines import bidi
from pagemill_worker.lines.recognition import Transcript
from pagemill_worker.lines.strips import Strip

CELL_GAP = 1.1
"""In ems. Word spaces are narrower, even in justified text."""
BOLD = 1.22
"""Times the page's usual stroke."""

# In ems.
X_HEIGHT, ASCENDER_HEIGHT, IDEOGRAPH_HEIGHT = 0.52, 0.75, 0.92
BASELINE_DROP = 0.3
"""Below the middle of the line."""

LEAST_CHANCE_OF_ZERO = 0.005

_BEFORE_CENTS = re.compile(r"(?<![Nn])O(?=\.[0-9]{2}(?![0-9.]))")
_FIRST_JOINED_SCRIPT = "\u0590"
"""From Hebrew on, letters have no x-height, and many are joined by a stroke."""


class MeasuredWord(NamedTuple):
    """An ideograph is a word."""

    text: str
    strip: Strip
    confidence: float
    """Of its least sure character."""
    spans: Spans = ()


@dataclass(frozen=True, slots=True)
class Run:
    text: str
    strip: Strip
    """One em high, whether or not the text has ascenders and descenders."""
    words: list[MeasuredWord]
    stroke: float = 0
    """Thickness in pixels; 0 where it was not measured."""
    bold: bool = False
    latex: str | None = None
    rotation: int = 0


def measure(grey: MatLike, transcript: Transcript) -> Iterator[Run]:
    strip, text = transcript.strip, transcript.text
    if transcript.latex:
        yield Run(
            text, strip, [MeasuredWord(text, strip, transcript.confidence)], latex=transcript.latex
        )
        return
    if transcript.direction != "across":
        yield _vertical_run(grey, transcript)
        return
    scale = WORKING_HEIGHT / strip.height
    ink = ink_of(strip.cut_from(grey), scale)
    middle, em = _middle_and_em(ink, text)
    core = ink[max(0, round(middle - em / 2)) : round(middle + em / 2) + 1] > 0.4
    places = np.array(transcript.positions) * ink.shape[1]
    posts = np.flatnonzero(ink.min(axis=0) > 0.3)
    baseline = middle + BASELINE_DROP * em
    characters, typed = transcript.characters, False
    if not transcript.model:
        typed = is_typed(transcript, core)
        raised = with_superscripts(_with_zeros(transcript), ink, places, baseline, em)
        characters = spaced(replace(transcript, characters=raised), core, em)
    inked = _inked(core, places, characters, em)

    def part(left: float, right: float, bend: tuple[float, float] = (0, 0)) -> Strip:
        along = (left + right - len(inked)) / 2 / scale
        across = (middle - WORKING_HEIGHT / 2) / scale + along**2 * (bend[0] + bend[1] * along)
        return Strip(*strip.point(along, across), (right - left) / scale, em / scale, strip.angle)

    def measured(word: str, start: int, end: int, sure: float) -> MeasuredWord:
        may_be_struck = sum(map(str.isalnum, word)) > 1 and max(word) < _FIRST_JOINED_SCRIPT
        # A comma after the word may lie beyond the stroke.
        reach = end - round(0.35 * em) * (word[-1] in ".,;:")
        struck = may_be_struck and is_struck(ink, start, reach, baseline, em)
        span = Span(word, "code" if typed else "text", ("strike",) if struck else ())
        return MeasuredWord(
            word, part(start, end, strip.bend), sure, (span,) if typed or struck else ()
        )

    for cell, left, right in _cells(inked, places, characters, em, posts):
        found = _words(replace(transcript, characters=characters), inked, cell, left, right)
        words = [measured(*word) for word in found]
        stroke = stroke_width(ink[:, left:right]) / scale
        text = "".join(characters[cell]).strip()
        if bidi.RIGHT_TO_LEFT.search(text):
            leftwards = bidi.reads_right_to_left(transcript.text)
            words = bidi.in_reading_order(words, lambda word: word.text, leftwards=leftwards)
            text = " ".join(word.text for word in words)
        yield Run(text, part(left, right), words, stroke)


def _with_zeros(transcript: Transcript) -> list[str]:
    """After the letters of a currency, the model takes the 0 of 0.50 for one more letter."""
    characters = list(transcript.characters)
    for letter in _BEFORE_CENTS.finditer("".join(character[0] for character in characters)):
        chances = transcript.digit_chances
        if chances and chances[letter.start()][0] > LEAST_CHANCE_OF_ZERO:
            characters[letter.start()] = "0"
    return characters


def _vertical_run(grey: MatLike, transcript: Transcript) -> Run:
    """Only its words are measured."""
    strip, scale = transcript.strip, WORKING_HEIGHT / transcript.strip.width
    sign = 1 if transcript.direction == "down" else -1
    ink = ink_of(np.rot90(strip.cut_from(grey), sign).copy(), scale)
    places = np.array(transcript.positions) * ink.shape[1]
    inked = _inked(ink[6:-6] > 0.4, places, transcript.characters, 0.75 * WORKING_HEIGHT)
    ends = int(inked.argmax()), len(inked) - int(inked[::-1].argmax())
    strip, words = replace(strip, width=0.75 * strip.width), []
    for word, start, end, sure in _words(transcript, inked, slice(None), *ends):
        middle = strip.point(0, sign * (start + end - len(inked)) / 2 / scale)
        place = Strip(*middle, strip.width, (end - start) / scale, strip.angle)
        words.append(MeasuredWord(word, place, sure))
    return Run(transcript.text, strip, words, rotation=transcript.rotation)


def mark_bold(runs: Sequence[Run]) -> list[Run]:
    """Bold is relative: a heavy scan thickens every stroke."""
    samples = [(run.stroke, run.strip.height) for run in runs if run.stroke for _ in run.text[::8]]
    if not samples:
        return list(runs)
    stroke, em = map(statistics.median, zip(*samples, strict=True))
    # Blur keeps strokes from growing or shrinking in step with the type.
    return [
        replace(run, bold=run.stroke > BOLD * stroke * (run.strip.height / em) ** 0.6)
        for run in runs
    ]


def _middle_and_em(ink: Ink, text: str) -> tuple[float, float]:
    guess = WORKING_HEIGHT / 2, 0.75 * WORKING_HEIGHT
    letters = [character for character in text if character.isalnum()]
    if not letters or any(_FIRST_JOINED_SCRIPT <= letter < "\u1e00" for letter in letters):
        return guess
    # Edges rather than ink, so that an underline or a table's border counts for nothing.
    edges = np.abs(np.diff(ink, axis=1)).sum(axis=1)
    peak = np.percentile(edges[8:-8], 80)
    dense = edges > 0.45 * peak
    pieces = [(top, bottom) for top, bottom in true_spans(dense) if bottom > 12 and top < 36]
    if not pieces:
        return guess
    top, bottom = pieces[0][0], pieces[-1][1]
    tall = sum(not c.islower() or c in "bdfhklß" for c in letters) / len(letters)
    if sum(letter >= "\u2e80" for letter in letters) > 0.4 * len(letters):
        em, rise = (bottom - top) / IDEOGRAPH_HEIGHT, IDEOGRAPH_HEIGHT / 2
    elif tall > 0.03:
        while top and edges[top - 1] > 0.25 * tall * peak:
            top -= 1
        em, rise = (bottom - top) / ASCENDER_HEIGHT, BASELINE_DROP
    else:
        em, rise = (bottom - top) / X_HEIGHT, BASELINE_DROP
    if not 0.6 * guess[1] < em < 1.4 * guess[1]:
        return guess
    return bottom - rise * em, em


def _inked(core: Mask, places: Places, characters: list[str], em: float) -> Mask:
    """Which columns hold writing."""
    # A row that is inked nearly from end to end is a border, and would bridge every gap.
    inked: Mask = np.any(core[core.mean(axis=1) < 0.9], axis=0)
    for place, character in zip(places, characters, strict=True):
        if is_wide(character) and character.isalnum():  # Hairlines such as 一 can be too pale.
            inked[max(0, round(place - 0.4 * em)) : round(place + 0.4 * em)] = True
    return inked


def _cells(
    inked: Mask, places: Places, characters: list[str], em: float, posts: NDArray[np.intp]
) -> Iterator[tuple[slice, int, int]]:
    """Yields each cell's characters, and its left and right in the ink."""
    # A border between two cells runs through the whole strip, and is read as nothing or a space.
    printed = places[[bool(character.strip()) for character in characters]]
    posts = posts[[not _is_read(printed, x, 0.15 * em) for x in posts.tolist()]]
    for x in posts.tolist():
        inked[max(0, x - 2) : x + 3] = False
    blobs = [
        (left, right)
        for left, right in true_spans(inked)
        if right - left > 0.25 * em or _is_read(places, (left + right) / 2, 0.6 * em)
    ] or [(0, len(inked))]
    gaps = [(before[1], after[0]) for before, after in pairwise(blobs)]
    spaces = sorted(end - start for start, end in gaps if end - start > 0.3 * em)
    # Typewritten and loosely justified lines have wide spaces throughout.
    loose = 1.6 * spaces[len(spaces) // 2] if len(spaces) > 3 else 0
    first, left = 0, blobs[0][0]
    for start, end in gaps:
        cut = int(np.searchsorted(places, (start + end) / 2))
        before, after = "".join(characters[first:cut]).strip(), "".join(characters[cut:]).strip()
        if before and after:
            # Full-width punctuation fills only a corner of its square.
            blank = 0.7 * sum(is_wide(c) and not c.isalnum() for c in (before[-1], after[0]))
            # Old books put a whole em between sentences.
            blank += 0.7 * (ends_sentence(before) and word_count(after) > 0)
            wide = end - start > max(CELL_GAP * em, min(loose, 2 * em)) + blank * em
            if wide or ((start <= posts) & (posts < end)).any():
                yield slice(first, cut), left, start
                first, left = cut, end
    yield slice(first, None), left, blobs[-1][1]


def _words(
    transcript: Transcript, inked: Mask, cell: slice, left: int, right: int
) -> Iterator[tuple[str, int, int, float]]:
    """Yields each word of a cell, its left and right in the ink, and its confidence."""
    characters, confidences = transcript.characters[cell], transcript.confidences[cell]
    places = [min(max(round(at * len(inked)), left), right) for at in transcript.positions[cell]]
    words: list[list[int]] = []
    kept = [(index, character) for index, character in enumerate(characters) if character]
    for (_, before), (index, character) in pairwise([(-1, " "), *kept]):
        if character.strip():
            if before.isspace() or character[0] == " " or is_wide(before) or is_wide(character):
                words.append([])
            words[-1].append(index)
    sides = [left]
    for word, following in pairwise(words):
        start, end = places[word[-1]], places[following[0]]
        gaps = true_spans(~inked[start:end]) or [((end - start) // 2, (end - start) // 2)]
        sides += [start + x for x in max(gaps, key=lambda gap: gap[1] - gap[0])]
    for word, start, end in zip(words, sides[::2], [*sides[1::2], right], strict=True):
        text = "".join(characters[index] for index in word).strip()
        yield text, start, end, min(confidences[index] for index in word)


def _is_read(places: Places, x: float, reach: float) -> bool:
    return bool(np.abs(places - x).min() < reach)
