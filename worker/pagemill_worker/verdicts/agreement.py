"""A second opinion: the model's text against the page's own.

Letters are compared with spaces and punctuation taken out, line by line and wherever they occur,
so that reading order, hyphenation, markup and scripts without spaces make no difference. Numbers
are compared apart and exactly, since one wrong digit barely moves a similarity score.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA

from pagemill_core.blocks import Block, Box
from pagemill_worker.documents.pages import TextLayer
from pagemill_worker.layout.lines import TextLine

MARGIN = 0.1
"""Models leave out what lies this near the top or the foot of the page, and that is no fault."""
PASSAGE_LINE_LETTERS = 20
"""Shorter lines are labels, cells and bits of formulas, which cannot tell of a lost passage."""
MISSING_PASSAGE_LETTERS = 50
INVENTED_PASSAGE_LETTERS = 150
MISSING_NUMBERS = 3
PIECE_LETTERS = 10

_MARKUP = re.compile(
    r"!\[[^\]\n]*\]\([^)\n]*\)"  # A picture, with the model's own description.
    r"|(?<=\])\([^)\s]*\)"  # A link's target.
    r"|(?<!\\)</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]*=[^<>]*)?\s?/?>"
    r"|\\(?:begin|end)\{[a-zA-Z*]+\}(?:\{[lcr| ]+\})?"
)
_COMMAND = re.compile(r"\\([a-zA-Z]+)")
_PRINTED_COMMANDS = {
    **{name: name for name in "sin cos tan cot sec csc log ln exp lim max min sup inf det".split()},  # noqa: SIM905
    **{
        unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
_ACCENT = re.compile(r"[\u0300-\u036f]+")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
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


def compare(blocks: Sequence[Block], layer: TextLayer) -> Agreement | None:
    """None when the layer holds nothing to compare."""
    figures = [block.bbox for block in blocks if block.type == "figure" and block.bbox]
    read = [(block, _fold(_printed(block.markdown))) for block in blocks]
    read_letters = "".join(_letters(text) for _, text in read)
    own = [_fold(line.text) for line in layer.lines]
    own_letters = [_letters(text) for text in own]

    agreed = compared = missing_run = longest_missing_run = 0.0
    needed_numbers: Counter[str] = Counter()
    for line, text, letters in zip(layer.lines, own, own_letters, strict=True):
        found, size = _share_found(letters, read_letters), _size(letters)
        optional = _may_be_left_out(line, size, figures)
        if not optional:
            needed_numbers.update(_NUMBER.findall(text))
        elif found < 0.5:
            continue
        agreed, compared = agreed + found * size, compared + size
        if size >= PASSAGE_LINE_LETTERS or missing_run:
            missing_run = missing_run + size if found < 0.4 else 0
            longest_missing_run = max(longest_missing_run, missing_run)

    invented = 0.0
    if layer.complete:
        page_letters = "".join(own_letters)
        for block, text in read:
            for letters in map(_letters, text.splitlines() if block.type != "figure" else ()):
                if block.type != "table" and _share_found(letters, page_letters) < 0.25:
                    invented += _size(letters)

    read_numbers = [number for _, text in read for number in _NUMBER.findall(text)]
    missing, extra = _unmatched(_NUMBER.findall(" ".join(own)), read_numbers, needed_numbers)
    digits = _digits(needed_numbers)
    if not compared + digits:
        return None
    return Agreement(
        score=round((agreed + digits - _digits(missing)) / (compared + digits + invented), 4),
        passage_missing=longest_missing_run >= MISSING_PASSAGE_LETTERS,
        passage_invented=invented >= INVENTED_PASSAGE_LETTERS,
        numbers_differ=_any_misread(missing, extra)
        or (layer.complete and missing.total() >= MISSING_NUMBERS),
    )


def _printed(markdown: str) -> str:
    """Roughly what the markdown puts on paper. Punctuation may stay, as it is not compared."""
    text = _COMMAND.sub(
        lambda command: _PRINTED_COMMANDS.get(command[1].lower().removeprefix("var"), " "),
        _MARKUP.sub(" ", markdown),
    )
    return html.unescape(text).replace("\\.", ".")


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)


def _size(letters: str) -> int:
    """In letters of an alphabet; an ideograph says as much as about three."""
    return (
        len(letters) if letters.isascii() else len(letters) + 2 * len(_IDEOGRAPH.findall(letters))
    )


def _share_found(letters: str, within: str) -> float:
    if letters in within:
        return 1.0
    count = max(2, _size(letters) // PIECE_LETTERS)
    cuts = [len(letters) * index // count for index in range(count + 1)]
    return sum(letters[cuts[i] : cuts[i + 1]] in within for i in range(count)) / count


def _may_be_left_out(line: TextLine, size: int, figures: Sequence[Box]) -> bool:
    left, top, right, bottom = line.bbox
    x, y = (left + right) / 2, (top + bottom) / 2
    if not (MARGIN < y < 1 - MARGIN and MARGIN / 2 < x < 1 - MARGIN / 2):
        return True
    return size < 2 * PASSAGE_LINE_LETTERS and any(
        box[0] <= x <= box[2] and box[1] <= y <= box[3] for box in figures
    )


def _unmatched(
    own: list[str], read: list[str], needed: Counter[str]
) -> tuple[Counter[str], Counter[str]]:
    """The page's numbers that the model lacks, and the model's that the page lacks."""
    missing, extra = Counter(own) - Counter(read), Counter(read) - Counter(own)
    _cancel_splits(missing, read, extra)
    _cancel_splits(extra, own, missing)
    return missing & needed, +extra


def _cancel_splits(wholes: Counter[str], sequence: list[str], parts: Counter[str]) -> None:
    """Pairs a number with neighbours that spell it: 1000 with 1 000, or 102 with 10^{2}."""
    for length in (2, 3, 4) if +wholes else ():
        for start in range(len(sequence) - length + 1):
            run = sequence[start : start + length]
            if wholes.get(whole := "".join(run), 0) > 0 and any(parts[part] > 0 for part in run):
                wholes[whole] -= 1
                parts.subtract(run)


def _any_misread(missing: Counter[str], extra: Counter[str]) -> bool:
    """Whether some number came back with a digit changed, added, lost or swapped."""
    candidates = list(extra)
    return any(
        process.extractOne(number, candidates, scorer=OSA.distance, score_cutoff=1)
        for number in missing
    )


def _digits(numbers: Counter[str]) -> int:
    return sum(len(number) * count for number, count in numbers.items())
