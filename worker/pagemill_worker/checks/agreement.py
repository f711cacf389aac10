"""A second opinion: the model's reading against the page's own text or the second reader's."""

from dataclasses import dataclass

from pagemill_worker.checks import coverage
from pagemill_worker.checks.cells import misplaced_cells
from pagemill_worker.checks.evidence import Difference, Evidence
from pagemill_worker.checks.numbers import differing_numbers


@dataclass(frozen=True, slots=True)
class Agreement:
    score: float | None
    """From 0 to 1: the share of the text on which both agree. None if no line is sure."""
    differences: tuple[Difference, ...]
    surplus: tuple[Difference, ...] = ()
    """What the lines lack, where they may lack some of the page."""


def compare(evidence: Evidence) -> Agreement:
    missing = coverage.missing_passages(evidence)
    numbers = differing_numbers(evidence, {line for lines in missing for line in lines})
    misread = {number.other.position for number in numbers if number.other}
    surplus = coverage.invented_passages(evidence, misread)
    invented = tuple(coverage.as_invented(evidence, part) for part in surplus)
    differences = (
        *(coverage.as_missing(evidence, lines) for lines in missing),
        *(invented if evidence.complete else ()),
        *numbers,
        *misplaced_cells(evidence),
    )
    extra = sum(map(evidence.read.free_size, surplus)) if evidence.complete else 0
    return Agreement(_score(evidence, extra), differences, () if evidence.complete else invented)


def _score(evidence: Evidence, invented: int) -> float | None:
    """A line that may be left out counts once it is read."""
    unread = set(coverage.unread_lines(evidence))
    lines = [line for line in evidence.sure if line in evidence.required or line not in unread]
    if not (size := evidence.weight(lines)):
        return 0 if invented else None
    lost = sum(evidence.page.free_size(evidence.page.of_text(line)) for line in lines)
    return round((size - lost) / (size + invented), 4)
