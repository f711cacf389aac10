from itertools import combinations

import pytest

from pagemill_core.ledger.pages.rereading import Grade

CONTRADICTED = {"reason": "disagrees", "is_contradicted": True, "is_checked": True}
BEST_FIRST = [
    Grade(is_checked=True, confidence=0.4),
    Grade(**CONTRADICTED, confidence=0.49),
    Grade(**CONTRADICTED, confidence=0.1),
    Grade(reason="looped", is_failed=True),
]


@pytest.mark.parametrize(("better", "worse"), list(combinations(BEST_FIRST, 2)))
def test_a_clean_reading_beats_a_warned_one_and_that_a_failed_one(better, worse):
    assert better.beats(worse)
    assert not worse.beats(better)


def test_a_reading_that_nothing_checked_does_not_silence_a_contradiction():
    assert not Grade().beats(Grade(**CONTRADICTED, confidence=0.1))
    assert Grade().beats(Grade(reason="shortened"))
