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
CERTAIN = 0.98
LEAST_SHARE_OF_ESTIMATE = 0.7
ENOUGH_STRETCHES = 4
CHARACTERS_FOR_A_STRETCH = 60

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_KNOWN_SCRIPTS = re.compile(r"[0-9a-z\u3040-\u9fff]")
_INNER_NUMBER = re.compile(r"(?<![\w.,])[0-9]+(?:[.,][0-9]+)*(?![\w.,])")


@dataclass(frozen=True, slots=True)
class SampleResult:
    found: int
    """How many stretches the reading holds."""
    is_in_doubt: bool
    is_too_thin: bool
    """Too few stretches were read surely to speak for so long a reading."""

    @property
    def confidence(self) -> float:
        """The chance that one more stretch would be found, by the rule of succession."""
        return (self.found + 1) / (self.found + 2)


def look_up(sample: PageSample, blocks: Sequence[Block]) -> SampleResult:
    text = _bare("".join(passage.text for passage in passages(blocks)))
    tried = [line for line in sample.stretches if not _is_scrap(line)]
    legible = [line for line in tried if (line.confidence or 0) >= LEGIBLE]
    missed = [line for line in legible if not _is_found(_bare(line.text), text)]
    numbers = (number for line in legible for number in _sure_numbers(line))
    is_in_doubt = bool(missed) or any(_bare(number) not in text for number in numbers)
    is_in_doubt |= len(text) < LEAST_SHARE_OF_ESTIMATE * sample.characters
    # An illegible sample is just what a reading in a script that the second reader lacks foretells.
    is_foreign = 2 * len(_KNOWN_SCRIPTS.findall(text)) < len(text)
    enough = min(ENOUGH_STRETCHES, 1 + len(text) // CHARACTERS_FOR_A_STRETCH)
    is_too_thin = sum(map(is_sure, legible)) < enough
    if is_foreign and 2 * len(legible) <= len(tried):
        return SampleResult(0, is_in_doubt=False, is_too_thin=False)
    return SampleResult(len(legible) - len(missed), is_in_doubt, is_too_thin)


def _is_scrap(line: Line) -> bool:
    return (line.confidence or 0) >= LEGIBLE and len(_bare(line.text)) < LEAST_CHARACTERS


def _is_found(stretch: str, text: str) -> bool:
    return stretch in text or bool(
        fuzz.partial_ratio(stretch, text.ljust(len(stretch)), score_cutoff=ALIKE)
    )


def _sure_numbers(line: Line) -> list[str]:
    sure = (word.text for word in line.words if (word.confidence or 0) >= CERTAIN)
    return [number for word in sure for number in _INNER_NUMBER.findall(word)]


def _bare(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", fold(text))
