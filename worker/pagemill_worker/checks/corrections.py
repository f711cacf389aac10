"""Puts the page's own number in place of the one that the model read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from pagemill_core.document.blocks import Block
from pagemill_core.document.spans import Span, Spans
from pagemill_worker.checks.evidence import Difference, Evidence
from pagemill_worker.checks.passages import with_each_span
from pagemill_worker.checks.symbols import Token
from pagemill_worker.checks.written_number import Written

_CONTEXT = 8


def can_correct(evidence: Evidence, difference: Difference) -> bool:
    """Only where it is plain which characters stand for the number, and that they are all wrong."""
    if not (difference.own and difference.other and difference.is_in_place):
        return False
    # What is unexplained beside either may be a part of the number, as in 10O or 1 500.
    sides = (evidence.page, difference.own), (evidence.read, difference.other)
    if any(side.is_free(token.position + step) for side, token in sides for step in (-1, 1)):
        return False
    if not _is_unmistakable(evidence, difference.own, difference.other):
        return False
    passage = evidence.passages[difference.other.text]
    span, offset = passage.span_at(difference.other.start)
    own, other = (
        Written.of(evidence.page, difference.own),
        Written.of(evidence.read, difference.other),
    )
    is_plain = all(n.signed == n.minus + n.number and n.minus in ("", "-") for n in (own, other))
    return is_plain and passage.is_verbatim and span.kind != "latex" and offset >= len(other.minus)


def _is_unmistakable(evidence: Evidence, own: Token, other: Token) -> bool:
    """Beside a like table or sentence, a right number may have been paired with a stranger.

    So the page must print the model's number nowhere, and the text before or after it only once.
    """
    page, read = evidence.page, evidence.read
    misread = Written.of(read, other).signed
    if any(Written.of(page, token).signed == misread for token in page.numbers):
        return False
    sides = (page.string, own.position), (read.string, other.position)
    before = [string[max(at - _CONTEXT, 0) : at] for string, at in sides]
    after = [string[at + 1 : at + 1 + _CONTEXT] for string, at in sides]
    return any(a == b and page.string.count(a) == 1 for a, b in (before, after))


def corrected(
    evidence: Evidence, blocks: Sequence[Block], differences: Sequence[Difference]
) -> tuple[Block, ...]:
    """`blocks` hold the very spans that were compared."""
    edits: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
    for difference in differences:
        own, other = cast(Token, difference.own), cast(Token, difference.other)
        span, start = evidence.passages[other.text].span_at(other.start)
        minus, own_minus = (
            Written.of(evidence.read, other).minus,
            Written.of(evidence.page, own).minus,
        )
        number = own_minus + evidence.page.texts[own.text][own.start : own.end]
        edits[id(span)].append((start - len(minus), start + other.end - other.start, number))

    def mended(span: Span) -> Spans:
        if id(span) not in edits:
            return (span,)
        text = span.text
        for start, end, number in sorted(edits[id(span)], reverse=True):
            text = text[:start] + number + text[end:]
        return (replace(span, text=text),)

    return with_each_span(blocks, mended)
