"""Looks for the second reader's few stretches in a reading. It may doubt, but never accuses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz

from pagemill_core.document.blocks import Block
from pagemill_core.document.lines import Line
from pagemill_worker.checks.evidence import is_sure
from pagemill_worker.checks.folding import fold
from pagemill_worker.checks.passages import passages
from pagemill_worker.decoding.inspection.sampling import LEGIBLE
from pagemill_worker.decoding.interface import PageSample

ALIKE = 75
LEAST_CHARACTERS = 4
SURE_NUMBER = 0.98
LEAST_SHARE_OF_ESTIMATE = 0.7
ENOUGH_STRETCHES = 3
CHARACTERS_FOR_A_STRETCH = 60
LEAST_SHARE_FOUND = 2 / 3

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_KNOWN_SCRIPTS = re.compile(r"[0-9a-z\u3040-\u9fff]")
_FIVE_IDEOGRAPHS = re.compile(r"(?=([\u3040-\u9fff]{5}))")
_INNER_NUMBER = re.compile(r"(?<![\w.,])[0-9]+(?:[.,][0-9]+)*(?![\w.,])")


@dataclass(frozen=True, slots=True)
class SampleResult:
    is_in_doubt: bool = False
    """Something speaks against the reading."""
    is_too_thin: bool = False
    """Too little speaks for it."""
    confidence: float | None = None
    """None if too few stretches were read surely to call the reading checked."""


def look_up(sample: PageSample, blocks: Sequence[Block]) -> SampleResult:
    text = _bare("".join(passage.text for passage in passages(blocks)))
    tried = [line for line in sample.stretches if len(_bare(line.text)) >= LEAST_CHARACTERS]
    legible = [line for line in tried if (line.confidence or 0) >= LEGIBLE]
    # An illegible sample is just what a reading in a script that the second reader lacks foretells.
    if is_foreign(text) and 2 * len(legible) <= len(sample.stretches):
        return SampleResult()
    found = [line for line in tried if _is_found(_bare(line.text), text)]
    if (
        any(line not in found for line in legible)
        or any(_bare(number) not in text for line in legible for number in _sure_numbers(line))
        or len(text) < LEAST_SHARE_OF_ESTIMATE * sample.characters
    ):
        return SampleResult(is_in_doubt=True)
    enough = min(ENOUGH_STRETCHES, 1 + len(text) // CHARACTERS_FOR_A_STRETCH)
    if sum(map(is_sure, found)) >= enough:
        # The chance that one more stretch would be found, by the rule of succession.
        return SampleResult(confidence=(len(found) + 1) / (len(found) + 2))
    # Handwriting whose guessed stretches are in the reading: to read it all would prove no more.
    return SampleResult(
        is_too_thin=len(tried) < enough or len(found) < LEAST_SHARE_FOUND * len(tried)
    )


def is_foreign(text: str) -> bool:
    """Mostly in a script that only Tesseract reads."""
    text = _bare(text)
    return 2 * len(_KNOWN_SCRIPTS.findall(text)) < len(text)


def _is_found(stretch: str, text: str) -> bool:
    # A stretch may run across a narrow gutter. Five ideographs in a row are no chance.
    parts = [stretch, *_FIVE_IDEOGRAPHS.findall(stretch)]
    return any(part in text for part in parts) or bool(
        fuzz.partial_ratio(stretch, text.ljust(len(stretch)), score_cutoff=ALIKE)
    )


def _sure_numbers(line: Line) -> list[str]:
    sure = (word.text for word in line.words if (word.confidence or 0) >= SURE_NUMBER)
    return [number for word in sure for number in _INNER_NUMBER.findall(word)]


def _bare(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", fold(text))
