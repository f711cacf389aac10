"""Where a line's spaces are. The recogniser guesses; a line's ink and pitch can tell."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pagemill_worker.engines.cpu.ink import Mask, Places, true_spans
from pagemill_worker.layout.text_patterns import is_wide
from pagemill_worker.lines.recognition import Transcript

FAINT_SPACE, LIKELY_SPACE = 0.02, 0.3
LETTER_SPACING = 0.2
"""In ems. Ordinary letters stand closer."""
REGULAR = 0.8
"""How well characters must keep to even steps, from 0 to 1, to count as typewritten."""
LEAST_CHARACTERS = 10


def page_pitches(transcripts: Sequence[Transcript]) -> list[float]:
    """The steps, in pixels, of the page's lines in typewriter faces."""
    pitches = []
    for line in transcripts:
        xs = _middles(line)
        # Figures and capitals are much of a width in any face.
        is_varied = any(c in line.text for c in "iIlt.,:") and sum(map(str.isalpha, line.text)) > 3
        if len(xs) >= LEAST_CHARACTERS and is_varied:
            step = float(np.percentile(np.diff(xs), 40))
            pitch, regularity = _best_pitch(xs, step, 0.25)
            pitches += [pitch] * (regularity >= REGULAR + 1 / len(xs))
    return pitches if len(pitches) > 1 else []


def pitch_of(line: Transcript, pitches: Sequence[float]) -> float | None:
    """As a fraction of the line's length, if it keeps to one of the page's."""
    if not pitches or len(xs := _middles(line)) < 3:
        return None
    step = float(np.percentile(np.diff(xs), 40))
    nearest = min(pitches, key=lambda pitch: abs(pitch - step))
    pitch, regularity = _best_pitch(xs, nearest, 0.03)
    return pitch / line.strip.width if regularity >= REGULAR else None


def spaced(line: Transcript, core: Mask, em: float, pitch: float | None) -> list[str]:
    """The line's characters. One may gain a space before it, and a space may become empty."""
    places = np.array(line.positions) * core.shape[1]
    characters = list(_half_seen(line, core, places, em))
    printed = [at for at, character in enumerate(line.characters) if character.strip()]
    pairs = list(pairwise(printed))
    if pitch:
        steps = [(line.positions[b] - line.positions[a]) / pitch for a, b in pairs]
        verdicts = [None if 1.4 < step < 1.6 else step >= 1.6 for step in steps]
    elif len(pairs) > 3 and _has_letters_alone(line.text):
        gaps = [_gap(core, places[a], places[b]) / em for a, b in pairs]
        is_spread = np.percentile(gaps, 25) > LETTER_SPACING
        widest = 1.3 * statistics.median(gaps) + 0.15
        verdicts = [gap > widest if is_spread else None for gap in gaps]
    else:
        return characters
    for (before, after), is_space in zip(pairs, verdicts, strict=True):
        if is_space is not None:
            characters[before + 1 : after] = [""] * (after - before - 1)
            characters[after] = " " * is_space + characters[after].strip()
    return characters


def _half_seen(line: Transcript, core: Mask, places: Places, em: float) -> Iterator[str]:
    """Restores a space that the model half saw, the more readily where the ink has a gap."""
    yield line.characters[0]
    for index, pair in enumerate(pairwise(line.characters), 1):
        chance, may_open_word = line.spaces[index], pair[1].isalpha() or pair[1].isdecimal()
        if chance < FAINT_SPACE or " " in pair or any(map(is_wide, pair)) or not may_open_word:
            yield pair[1]
            continue
        gap = _gap(core, places[index - 1], places[index]) / em
        yield " " * (gap > (0.12 if chance > LIKELY_SPACE else 0.27)) + pair[1]


def _has_letters_alone(text: str) -> bool:
    letters = [character for character in text if character.isalpha()]
    is_cased = all(letter.lower() != letter.upper() for letter in letters)
    return is_cased and len(letters) > 0.8 * len(text.replace(" ", "")) and len(set(letters)) > 2


def _gap(core: Mask, left: float, right: float) -> int:
    blank = core[:, round(left) : round(right)].sum(axis=0) == 0
    return max((end - start for start, end in true_spans(blank)), default=0)


def _middles(line: Transcript) -> Places:
    if line.direction != "across" or line.model or line.latex or any(map(is_wide, line.text)):
        return np.array([])
    printed = (at for at, each in zip(line.positions, line.characters, strict=True) if each.strip())
    return np.fromiter(printed, np.float64) * line.strip.width


def _best_pitch(xs: Places, near: float, reach: float) -> tuple[float, float]:
    pitches = max(near, 1) * (1 + np.arange(-reach, reach, 0.1 / len(xs) ** 1.2))
    regularity = np.abs(np.exp(2j * np.pi * xs / pitches[:, None]).mean(axis=1))
    return float(pitches[regularity.argmax()]), float(regularity.max())
