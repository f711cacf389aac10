"""Measures the ink of a transcript: where it breaks into cells, how large and how bold it is."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from pagemill_worker.layout.wording import ends_sentence, is_wide, word_count
from pagemill_worker.lines.recognition import Transcript
from pagemill_worker.lines.strips import Strip

Ink = NDArray[np.float32]
"""0 for paper and 1 for the darkest stroke, whatever their colours."""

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
    stroke: float
    """Thickness in pixels; 0 where it was not measured."""
    bold: bool = False
    formula: str | None = None


def measure(grey: MatLike, transcript: Transcript) -> Iterator[Run]:
    strip, text = transcript.strip, transcript.text
    if transcript.formula:
        yield Run(text, strip, 0, formula=transcript.formula)
        return
    if transcript.vertical:
        yield Run(text, replace(strip, width=0.75 * strip.width), 0)
        return
    scale = WORKING_HEIGHT / strip.height
    ink = _ink(strip.cut_from(grey), scale)
    middle, em = _middle_and_em(ink, text)
    core = ink[max(0, round(middle - em / 2)) : round(middle + em / 2) + 1] > 0.4
    places = np.array(transcript.positions) * ink.shape[1]
    posts = np.flatnonzero(ink.min(axis=0) > 0.3)
    baseline = middle + BASELINE_DROP * em
    raised = replace(
        transcript, characters=_with_superscripts(transcript, ink, places, baseline, em)
    )
    characters = list(_spaced(raised, core, places, em))
    for first, end, left, right in _cells(core, places, characters, em, posts):
        along, across = ((left + right) - ink.shape[1]) / 2, middle - WORKING_HEIGHT / 2
        x, y = strip.point(along / scale, across / scale)
        yield Run(
            "".join(characters[first:end]).strip(),
            Strip(x, y, (right - left) / scale, em / scale, strip.angle),
            _stroke(ink[:, left:right]) / scale,
        )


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
    transcript: Transcript, ink: Ink, places: NDArray[np.float64], baseline: float, em: float
) -> list[str]:
    """The model often reads small, raised digits as plain ones, which turns m² into m2.

    Only a whole number straight after a word is considered, so that no figure is ever altered.
    """
    characters = list(transcript.characters)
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
    transcript: Transcript, core: NDArray[np.bool_], places: NDArray[np.float64], em: float
) -> Iterator[str]:
    """Restores a space that the model half saw, the more readily where the ink has a gap."""
    yield transcript.characters[0]
    for index, pair in enumerate(pairwise(transcript.characters), 1):
        chance = transcript.spaces[index]
        if (
            chance < FAINT_SPACE
            or " " in pair
            or any(map(is_wide, pair))
            or not (pair[1].isalpha() or pair[1].isdecimal())
        ):
            yield pair[1]
            continue
        blank = core[:, round(places[index - 1]) : round(places[index])].sum(axis=0) == 0
        gap = max((end - start for start, end in _true_spans(blank)), default=0) / em
        yield " " * (gap > (0.12 if chance > LIKELY_SPACE else 0.27)) + pair[1]


def _cells(
    core: NDArray[np.bool_],
    places: NDArray[np.float64],
    characters: list[str],
    em: float,
    posts: NDArray[np.intp],
) -> Iterator[tuple[int, int, int, int]]:
    """Yields each cell's first and end character, and its left and right in the ink."""
    # A row that is inked nearly from end to end is a border, and would bridge every gap.
    inked = core[core.mean(axis=1) < 0.9].any(axis=0)
    for place, character in zip(places, characters, strict=True):
        if is_wide(character) and character.isalnum():  # Hairlines such as 一 can be too pale.
            inked[max(0, round(place - 0.4 * em)) : round(place + 0.4 * em)] = True
    # A border between two cells runs through the whole strip, and is read as nothing or a space.
    printed = places[[bool(character.strip()) for character in characters]]
    posts = posts[[not _is_read(printed, x, 0.15 * em) for x in posts.tolist()]]
    for x in posts.tolist():
        inked[max(0, x - 2) : x + 3] = False
    blobs = [
        (left, right)
        for left, right in _true_spans(inked)
        if right - left > 0.25 * em or _is_read(places, (left + right) / 2, 0.6 * em)
    ] or [(0, core.shape[1])]
    gaps = [(before[1], after[0]) for before, after in pairwise(blobs)]
    spaces = sorted(end - start for start, end in gaps if end - start > 0.3 * em)
    # Typewritten and loosely justified lines have wide spaces throughout.
    loose = 1.6 * spaces[len(spaces) // 2] if len(spaces) > 3 else 0
    first, left = 0, blobs[0][0]
    for start, end in gaps:
        cut = int(np.searchsorted(places, (start + end) / 2))
        before, after = (
            "".join(part).strip() for part in (characters[first:cut], characters[cut:])
        )
        if before and after:
            # Full-width punctuation fills only a corner of its square.
            blank = 0.7 * sum(is_wide(c) and not c.isalnum() for c in (before[-1], after[0]))
            # Old books put a whole em between sentences.
            blank += 0.7 * (ends_sentence(before) and word_count(after) > 0)
            wide = end - start > max(CELL_GAP * em, min(loose, 2 * em)) + blank * em
            if wide or ((start <= posts) & (posts < end)).any():
                yield first, cut, left, start
                first, left = cut, end
    yield first, len(characters), left, blobs[-1][1]


def _is_read(places: NDArray[np.float64], x: float, reach: float) -> bool:
    return bool(np.abs(places - x).min() < reach)


def _stroke(ink: Ink) -> float:
    """Twice the area over the outline's length."""
    outline = np.abs(np.diff(ink, axis=0)).sum() + np.abs(np.diff(ink, axis=1)).sum()
    return float(2 * ink.sum() / outline) if outline else 0.0


def _true_spans(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
