"""What a person is told of the differences between a reading and the page."""

from collections.abc import Sequence

from pagemill_core.document.page import CORRECTED, DISAGREES, Finding
from pagemill_worker.checks.evidence import Difference, Evidence, Kind

MOST_FINDINGS = 20
LONGEST_EXCERPT = 200

SHORTENED = Finding("shortened", "An earlier reply was much longer when it was cut off.")
UNVERIFIED = Finding("unverified", "The second reader broke off, so the reading is not checked.")

_DETAILS: dict[Kind, str] = {
    "missing": "A passage of {} was not read.",
    "invented": "A passage was read that {} does not hold.",
    "number": "A number differs from {}.",
    "lost_number": "A number of {} was not read.",
    "swapped": "Two cells stand the other way round in {}.",
    "misplaced": "A cell stands in another row or column of {}.",
}


def disagreements(evidence: Evidence, differences: Sequence[Difference]) -> list[Finding]:
    """A page with more than `MOST_FINDINGS` needs reading whole in any case."""
    return [
        _finding(DISAGREES, _DETAILS[each.kind].format(_witness(evidence, each)), each)
        for each in differences[:MOST_FINDINGS]
    ]


def correction(difference: Difference) -> Finding:
    detail = "A number was corrected: the page's own text and the second reader agree on it."
    return _finding(CORRECTED, detail, difference)


def _witness(evidence: Evidence, difference: Difference) -> str:
    is_own = evidence.is_exact(difference.own) if difference.own else evidence.is_all_exact
    return "the page's own text" if is_own else "the second reader's text"


def _finding(code: str, detail: str, difference: Difference) -> Finding:
    return Finding(code, detail, difference.bbox, _cut(difference.read), _cut(difference.expected))


def _cut(text: str | None) -> str | None:
    return text[: LONGEST_EXCERPT - 1] + "…" if text and len(text) > LONGEST_EXCERPT else text
