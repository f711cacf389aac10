"""Whether the second reader, shown one word alone, bears out a difference in a number."""

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from pagemill_worker.checks.evidence import Difference
from pagemill_worker.checks.symbols import Symbols, plain
from pagemill_worker.checks.written_number import Written
from pagemill_worker.decoding.interface import CloseLook

FAIRLY_SURE = 0.8
SURE = 0.99
RULED_OUT = 0.001
"""A faded 8 may pass for a 3 at 0.99, but keeps a chance above this of being an 8."""


def finds_expected(difference: Difference, look: CloseLook) -> bool:
    """Enough where the page's own text has the number too."""
    seen = Symbols([look.text], {})
    return any(
        Written.of(seen, token).signed == difference.expected
        and min(look.confidences[token.start : token.end]) >= FAIRLY_SURE
        for token in seen.numbers
    )


def rules_out_reading(difference: Difference, look: CloseLook) -> bool:
    """Where the second reader is the only witness. One character in dispute is enough."""
    expected, read, text = difference.expected or "", difference.read or "", plain(look.text)
    if not read:
        return finds_expected(difference, look)
    if not (
        fit := fuzz.partial_ratio_alignment(expected, text.ljust(len(expected)), score_cutoff=70)
    ):
        return False
    blocks = Levenshtein.opcodes(expected, text[fit.dest_start : fit.dest_end]).as_matching_blocks()
    seen_at = {b.a + n: fit.dest_start + b.b + n for b in blocks for n in range(b.size)}
    for edit in Levenshtein.editops(expected, read):
        if (at := seen_at.get(edit.src_pos)) is None or edit.tag == "insert":
            continue
        if edit.tag == "replace" and read[edit.dest_pos].isdigit():
            if look.digit_chances[at][int(read[edit.dest_pos])] < RULED_OUT:
                return True
        # Signs and points score less than digits, since other marks resemble them.
        elif look.confidences[at] >= (SURE if text[at].isdigit() else FAIRLY_SURE):
            return True
    return False
