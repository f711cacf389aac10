"""Measures the ink of a transcript: its cells and words, and how large and how bold it is."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from pagemill_worker.layout.text_patterns import ends_sentence, is_wide, word_count
from pagemill_worker.lines.recognition import Transcript
from pagemill_worker.lines.strips import Strip

Ink = NDArray[np.float32]
"""0 for paper and 1 for the darkest stroke, whatever their colours."""
Places = NDArray[np.float64]
"""The column of the ink at each character's middle."""
Mask = NDArray[np.bool_]

WORKING_HEIGHT = 48
CELL_GAP = 1.1
"""In ems. Word spaces are narrower, even in justified text."""
FAINT_SPACE, LIKELY_SPACE = 0.02, 0.3
BOLD = 1.22
"""Times the page's usual stroke."""

# In ems.
X_HEIGHT, ASCENDER_HEIGHT, IDEOGRAPH_HEIGHT = 0.52, 0.75, 0.92
BASELINE_DROP = 0.3
"""Below the middle of the line."""

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_AFTER_WORD = re.compile(r"(?:(?<=[A-Za-zα-ω)])|(?<=[a-z][.,]))[0-9]{1,2}(?![0-9])")


@dataclass(frozen=True, slots=True)
class Run:
    text: str
    strip: Strip
    """One em high, whether or not the text has ascenders and descenders."""
    words: list[tuple[str, Strip, float]]
    """Each with the confidence of its least sure character. An ideograph is a word."""
    stroke: float = 0
    """Thickness in pixels; 0 where it was not measured."""
    bold: bool = False
    latex: str | None = None


def measure(grey: MatLike, transcript: Transcript) -> Iterator[Run]:
    strip, text = transcript.strip, transcript.text
    if transcript.latex:
        yield Run(text, strip, [(text, strip, transcript.confidence)], latex=transcript.latex)
        return
    if transcript.direction != "across":
        yield _vertical_run(grey, transcript)
        return
    scale = WORKING_HEIGHT / strip.height
    ink = _ink(strip.cut_from(grey), scale)
    middle, em = _middle_and_em(ink, text)
    core = ink[max(0, round(middle - em / 2)) : round(middle + em / 2) + 1] > 0.4
    places = np.array(transcript.positions) * ink.shape[1]
    posts = np.flatnonzero(ink.min(axis=0) > 0.3)
    baseline = middle + BASELINE_DROP * em
    raised = _with_superscripts(transcript.characters, ink, places, baseline, em)
    characters = list(_spaced(raised, transcript.spaces, core, places, em))
    inked = _inked(core, places, characters, em)

    def part(left: float, right: float, bend: tuple[float, float] = (0, 0)) -> Strip:
        along = (left + right - len(inked)) / 2 / scale
        across = (middle - WORKING_HEIGHT / 2) / scale + along**2 * (bend[0] + bend[1] * along)
        return Strip(*strip.point(along, across), (right - left) / scale, em / scale, strip.angle)

    for cell, left, right in _cells(inked, places, characters, em, posts):
        found = _words(replace(transcript, characters=characters), inked, cell, left, right)
        words = [(word, part(start, end, strip.bend), sure) for word, start, end, sure in found]
        stroke = _stroke(ink[:, left:right]) / scale
        yield Run("".join(characters[cell]).strip(), part(left, right), words, stroke)


def _vertical_run(grey: MatLike, transcript: Transcript) -> Run:
    """Only its words are measured."""
    strip, scale = transcript.strip, WORKING_HEIGHT / transcript.strip.width
    sign = 1 if transcript.direction == "down" else -1
    ink = _ink(np.rot90(strip.cut_from(grey), sign).copy(), scale)
    places = np.array(transcript.positions) * ink.shape[1]
    inked = _inked(ink[6:-6] > 0.4, places, transcript.characters, 0.75 * WORKING_HEIGHT)
    ends = int(inked.argmax()), len(inked) - int(inked[::-1].argmax())
    strip, words = replace(strip, width=0.75 * strip.width), []
    for word, start, end, sure in _words(transcript, inked, slice(None), *ends):
        middle = strip.point(0, sign * (start + end - len(inked)) / 2 / scale)
        words.append((word, Strip(*middle, strip.width, (end - start) / scale, strip.angle), sure))
    return Run(transcript.text, strip, words)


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


def _ink(crop: MatLike, scale: float) -> Ink:
    size = max(2, round(crop.shape[1] * scale)), WORKING_HEIGHT
    crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    dark, paper, light = np.percentile(crop[::2, ::2], (2, 50, 98))
    rim = np.median(crop[[3, 6, -7, -4]])
    paper, stroke = (light, dark) if (rim + paper) / 2 >= (dark + light) / 2 else (dark, light)
    ink = (crop.astype(np.float32) - paper) / ((stroke - paper) or 1)
    return np.asarray(np.clip(1.15 * ink - 0.15, 0, 1), np.float32)


def _middle_and_em(ink: Ink, text: str) -> tuple[float, float]:
    guess = WORKING_HEIGHT / 2, 0.75 * WORKING_HEIGHT
    letters = [character for character in text if character.isalnum()]
    if not letters:
        return guess
    # Edges rather than ink, so that an underline or a table's border counts for nothing.
    edges = np.abs(np.diff(ink, axis=1)).sum(axis=1)
    peak = np.percentile(edges[8:-8], 80)
    dense = edges > 0.45 * peak
    pieces = [(top, bottom) for top, bottom in _true_spans(dense) if bottom > 12 and top < 36]
    if not pieces:
        return guess
    top, bottom = pieces[0][0], pieces[-1][1]
    tall = sum(not c.islower() or c in "bdfhklß" for c in letters) / len(letters)
    if sum(map(is_wide, letters)) > 0.4 * len(letters):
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


def _with_superscripts(
    read: list[str], ink: Ink, places: Places, baseline: float, em: float
) -> list[str]:
    """The model often reads small, raised digits as plain ones, which turns m² into m2.

    Only a whole number straight after a word is considered, so that no figure is ever altered.
    """
    characters = list(read)
    spelt = "".join(character[0] for character in characters)

    def rows(high: float, low: float, start: float, end: float) -> Ink:
        top, bottom = (max(0, round(baseline - ems * em)) for ems in (high, low))
        return ink[top:bottom, max(0, round(start)) : round(end)]

    for match in _AFTER_WORD.finditer(spelt):
        start, end = match.span()
        left, right, word = places[start] - 0.1 * em, places[end - 1] + 0.1 * em, places[start - 1]
        if (
            rows(0.22, -0.1, left, right).max(initial=0) < 0.15
            and rows(0.75, 0.4, left, right).max(initial=0) > 0.5
            and rows(0.15, 0, word - 0.3 * em, word + 0.2 * em).max(initial=0) > 0.4
        ):
            characters[start:end] = [_SUPERSCRIPTS[int(digit)] for digit in match[0]]
    return characters


def _spaced(
    read: list[str], spaces: list[float], core: Mask, places: Places, em: float
) -> Iterator[str]:
    """Restores a space that the model half saw, the more readily where the ink has a gap."""
    yield read[0]
    for index, pair in enumerate(pairwise(read), 1):
        chance, may_open_word = spaces[index], pair[1].isalpha() or pair[1].isdecimal()
        if chance < FAINT_SPACE or " " in pair or any(map(is_wide, pair)) or not may_open_word:
            yield pair[1]
            continue
        blank = core[:, round(places[index - 1]) : round(places[index])].sum(axis=0) == 0
        gap = max((end - start for start, end in _true_spans(blank)), default=0) / em
        yield " " * (gap > (0.12 if chance > LIKELY_SPACE else 0.27)) + pair[1]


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
        for left, right in _true_spans(inked)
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
    for index, (before, character) in enumerate(pairwise([" ", *characters])):
        if character.strip():
            if before.isspace() or character[0] == " " or is_wide(before) or is_wide(character):
                words.append([])
            words[-1].append(index)
    sides = [left]
    for word, following in pairwise(words):
        start, end = places[word[-1]], places[following[0]]
        gaps = _true_spans(~inked[start:end]) or [((end - start) // 2, (end - start) // 2)]
        sides += [start + x for x in max(gaps, key=lambda gap: gap[1] - gap[0])]
    for word, start, end in zip(words, sides[::2], [*sides[1::2], right], strict=True):
        text = "".join(characters[index] for index in word).strip()
        yield text, start, end, min(confidences[index] for index in word)


def _is_read(places: Places, x: float, reach: float) -> bool:
    return bool(np.abs(places - x).min() < reach)


def _stroke(ink: Ink) -> float:
    """Twice the area over the outline's length."""
    outline = np.abs(np.diff(ink, axis=0)).sum() + np.abs(np.diff(ink, axis=1)).sum()
    return float(2 * ink.sum() / outline) if outline else 0.0


def _true_spans(mask: Mask) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
