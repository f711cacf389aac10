"""A second opinion: the model's text against the page's own.

Letters are compared with spaces and punctuation taken out, line by line and wherever they occur,
so that reading order, hyphenation, markup and scripts without spaces make no difference. Numbers
are compared apart and exactly, since one wrong digit barely moves a similarity score.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rapidfuzz import process
from rapidfuzz.distance import OSA

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_worker.checks import folding
from pagemill_worker.decoding.interface import TextLayer

MARGIN = 0.1
"""Models leave out what lies this near the top or the foot of the page, and that is no fault."""
PASSAGE_LINE_LETTERS = 20
"""Shorter lines are labels, cells and bits of formulas, which cannot tell of a lost passage."""
MISSING_PASSAGE_LETTERS = 50
INVENTED_PASSAGE_LETTERS = 150
MISSING_DIGITS = 4
LONG_NUMBER_DIGITS = 3
LABEL_LETTERS = 5
PIECE_LETTERS = 10

_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_IDEOGRAPH = re.compile(r"[\u3040-\u9fff]")


@dataclass(frozen=True, slots=True)
class Agreement:
    score: float
    """From 0 to 1: the share of the text on which both agree."""
    passage_missing: bool
    passage_invented: bool
    numbers_differ: bool

    @property
    def disagrees(self) -> bool:
        return self.passage_missing or self.passage_invented or self.numbers_differ


@dataclass(frozen=True, slots=True)
class _Line:
    """A line of the layer, and how it fared."""

    letters: str
    numbers: list[str]
    size: int
    found: float
    """The share of its letters that the model read."""
    required: bool


def compare(blocks: Sequence[Block], layer: TextLayer) -> Agreement | None:
    """None when the layer holds nothing to compare."""
    read = [(block, folding.fold(folding.printed(block))) for block in blocks]
    read_letters = "".join(folding.letters(text) for _, text in read)
    figures = [block.bbox for block in blocks if block.type == "figure" and block.bbox]
    all_lines = [_look_up(line, read_letters, figures) for line in layer.lines]
    if not figures and not any(line.required for line in all_lines):
        all_lines = [replace(line, required=True) for line in all_lines]
    lines = [line for line in all_lines if line.required or line.found >= 0.7]

    required_numbers = Counter(n for line in lines if line.required for n in line.numbers)
    size = sum(line.size for line in lines) + _digits(required_numbers)
    if not size:
        return None
    unread, extra = _unmatched(
        [number for line in lines for number in line.numbers],
        [number for _, text in read for number in _NUMBER.findall(text)],
    )
    # A folio that was left out resembles too many other numbers to show a misreading.
    telling = {
        number
        for line in lines
        for number in line.numbers
        if line.required or line.size >= LABEL_LETTERS or len(number) >= LONG_NUMBER_DIGITS
    }
    # A head that repeats a heading seems read, as its words are there, although it was left out.
    optional_numbers = Counter(n for line in lines if not line.required for n in line.numbers)
    lost_digits = _digits(unread - optional_numbers)
    lost = sum((1 - line.found) * line.size for line in lines)
    invented = shortfall = 0
    if layer.complete:
        invented = _invented(read, "".join(line.letters for line in all_lines))
        # Shows the loss of a passage whose phrases all occur elsewhere on the page.
        shortfall = sum(line.size for line in lines if line.required) - _size(read_letters)
    return Agreement(
        score=round((size - max(lost, shortfall) - lost_digits) / (size + invented), 4),
        passage_missing=max(_longest_gap(lines), shortfall - size / 100) >= MISSING_PASSAGE_LETTERS,
        passage_invented=invented >= INVENTED_PASSAGE_LETTERS,
        numbers_differ=_any_misread(telling & unread.keys(), list(extra))
        or (layer.complete and lost_digits >= MISSING_DIGITS),
    )


def _look_up(line: Line, read_letters: str, figures: Sequence[Box]) -> _Line:
    text = folding.fold(line.text)
    letters = folding.letters(text)
    size = _size(letters)
    found = _share_found(letters, read_letters)
    return _Line(letters, _NUMBER.findall(text), size, found, _is_required(line, size, figures))


def _longest_gap(lines: Sequence[_Line]) -> int:
    """The letters in the longest run of lines that the model did not read."""
    longest = gap = 0
    for line in lines:
        if line.size >= PASSAGE_LINE_LETTERS or gap:
            gap = gap + line.size if line.found < 0.4 else 0
            longest = max(longest, gap)
    return longest


def _invented(read: Sequence[tuple[Block, str]], page_letters: str) -> int:
    """How many letters the page lacks, or holds fewer times than they were read."""
    lines = Counter(
        folding.letters(line)
        for block, text in read
        if block.type not in ("figure", "formula", "table")
        for line in text.splitlines()
    )
    invented = 0
    for letters, times in lines.items():
        if (size := _size(letters)) < PASSAGE_LINE_LETTERS:
            continue
        if _share_found(letters, page_letters) < 0.25:
            invented += size * times
        elif times > 1:
            invented += size * max(times - max(page_letters.count(letters[:PIECE_LETTERS]), 1), 0)
    return invented


def _size(letters: str) -> int:
    """In letters of an alphabet; an ideograph says as much as about three."""
    return len(letters) + (0 if letters.isascii() else 2 * len(_IDEOGRAPH.findall(letters)))


def _share_found(letters: str, within: str) -> float:
    if letters in within:
        return 1.0
    count = max(2, _size(letters) // PIECE_LETTERS)
    cuts = [len(letters) * index // count for index in range(count + 1)]
    return sum(letters[cuts[i] : cuts[i + 1]] in within for i in range(count)) / count


def _is_required(line: Line, size: int, figures: Sequence[Box]) -> bool:
    left, top, right, bottom = line.bbox
    x, y = (left + right) / 2, (top + bottom) / 2
    if not (MARGIN < y < 1 - MARGIN and MARGIN / 2 < x < 1 - MARGIN / 2):
        return False
    return size >= 2 * PASSAGE_LINE_LETTERS or not any(
        box[0] <= x <= box[2] and box[1] <= y <= box[3] for box in figures
    )


def _unmatched(own: list[str], read: list[str]) -> tuple[Counter[str], Counter[str]]:
    """The page's numbers that the model lacks, and the model's that the page lacks."""
    missing, extra = Counter(own) - Counter(read), Counter(read) - Counter(own)
    _cancel_splits(missing, read, extra)
    _cancel_splits(extra, own, missing)
    return +missing, +extra


def _cancel_splits(wholes: Counter[str], sequence: list[str], parts: Counter[str]) -> None:
    """Pairs a number with neighbours that spell it: 1000 with 1 000, or 102 with 10^{2}."""
    for length in (2, 3, 4) if +wholes else ():
        for start in range(len(sequence) - length + 1):
            run = sequence[start : start + length]
            for whole in ("".join(run), ".".join(run)):
                if wholes.get(whole, 0) > 0 and any(parts[part] > 0 for part in run):
                    wholes[whole] -= 1
                    parts.subtract(run)


def _any_misread(missing: set[str], extra: list[str]) -> bool:
    """Whether some number came back with a digit changed, added, lost or swapped."""
    return any(
        process.extractOne(number, extra, scorer=OSA.distance, score_cutoff=1) for number in missing
    )


def _digits(numbers: Counter[str]) -> int:
    return sum(len(number) * count for number, count in numbers.items())
