"""Where a line's spaces are. The recogniser guesses; a line's ink and pitch can tell."""

import re
import statistics
from bisect import bisect_right
from itertools import accumulate, pairwise

import numpy as np

from pagemill_worker.engines.cpu.ink import Mask
from pagemill_worker.layout.text_patterns import is_wide, word_count
from pagemill_worker.lines.recognition import Transcript

FAINT_SPACE, LIKELY_SPACE = 0.02, 0.3
LETTER_SPACING = 0.2
"""In ems. Ordinary letters stand closer."""
PLAIN_SPACE = 0.35
"""In ems beyond a line's usual gap, where the model saw no space at all."""
LEAST_TYPED = 4

_SPLIT_AMOUNT = re.compile(r"[0-9]\.( )[0-9]{2}(?: ?[A-Z%]{1,2})? ?$")


def is_typed(line: Transcript, core: Mask) -> bool:
    """Whether its ink falls into places of one width, one for each character."""
    printed = [at for at, each in zip(line.positions, line.characters, strict=True) if each.strip()]
    if len(printed) < LEAST_TYPED or any(map(is_wide, line.text)):
        return False
    profile = core[core.mean(axis=1) < 0.9].sum(axis=0)
    xs = np.flatnonzero(profile)
    step = float(np.percentile(np.diff(printed), 40)) * len(profile)
    if not 6 < step < len(profile) or not len(xs):
        return False
    length = 1 << (8 * len(profile)).bit_length()
    waves = np.fft.rfft(profile > 0, length)
    first = round(length / (1.25 * step))
    best = first + int(np.abs(waves[first : round(length / (0.75 * step))]).argmax())
    cells = xs * best / length + np.angle(waves[best]) / (2 * np.pi)
    nearest = np.round(cells).astype(int)
    off_centre = np.abs(cells - nearest)
    inked = np.unique(nearest[off_centre < 0.3])
    # Ink on the borders between places shows letters of other widths.
    is_regular = np.mean(off_centre > 0.45) < 0.025
    return bool(is_regular) and len(inked) == len(printed)


def spaced(line: Transcript, core: Mask, em: float) -> list[str]:
    """The line's characters. One may gain a space before it, and a space may become empty."""
    characters, places = list(line.characters), np.array(line.positions) * core.shape[1]
    pairs = list(pairwise(at for at, character in enumerate(characters) if character.strip()))
    blank = _blank_runs(core)
    gaps = [_gap(blank, places[before], places[after]) / em for before, after in pairs]
    usual = statistics.median(gaps or [0])
    is_loose = len(gaps) > 3 and sorted(gaps)[len(gaps) // 4] > LETTER_SPACING
    is_spread = is_loose and _has_letters_alone(line.text)
    for (before, after), gap in zip(pairs, gaps, strict=True):
        if is_spread:
            characters[before + 1 : after] = [""] * (after - before - 1)
            characters[after] = " " * (gap > 1.3 * usual + 0.15) + characters[after]
        elif after == before + 1 and not any(map(is_wide, line.characters[before : after + 1])):
            is_space = gap > usual + PLAIN_SPACE or _is_half_seen(line, after, gap)
            characters[after] = " " * is_space + characters[after]
    return _with_whole_amount(characters)


def _with_whole_amount(characters: list[str]) -> list[str]:
    """A typewriter's point leaves so much room that 54.56 is read as two numbers."""
    text = "".join(characters)
    if word_count(text) > 3 or not (split := _SPLIT_AMOUNT.search(text)):
        return characters
    at = bisect_right(list(accumulate(map(len, characters))), split.start(1))
    return [*characters[:at], characters[at].strip(), *characters[at + 1 :]]


def _is_half_seen(line: Transcript, at: int, gap: float) -> bool:
    """The model gave a space some chance, and the ink has a gap."""
    chance, character = line.spaces[at], line.characters[at]
    is_wide_enough = gap > (0.12 if chance > LIKELY_SPACE else 0.27)
    return (
        chance >= FAINT_SPACE and is_wide_enough and (character.isalpha() or character.isdecimal())
    )


def _has_letters_alone(text: str) -> bool:
    letters = [character for character in text if character.isalpha()]
    is_cased = all(letter.lower() != letter.upper() for letter in letters)
    return is_cased and len(letters) > 0.8 * len(text.replace(" ", "")) and len(set(letters)) > 2


def _blank_runs(core: Mask) -> list[int]:
    """For each column, how many blank ones end there."""
    columns = np.arange(core.shape[1])
    last_ink = np.maximum.accumulate(np.where(core.any(axis=0), columns, -1))
    return list((columns - last_ink).tolist())


def _gap(blank_runs: list[int], left: float, right: float) -> int:
    start = round(left)
    runs = enumerate(blank_runs[start : round(right)], 1)
    return max((min(run, within) for within, run in runs), default=0)
