"""Numbers that were misread or lost. They are compared exactly, with sign and decimal mark."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise

from rapidfuzz import process
from rapidfuzz.distance import OSA

from pagemill_core.document.boxes import middle, rounded
from pagemill_worker.checks.evidence import Difference, Evidence, is_sure
from pagemill_worker.checks.symbols import FREE, Token
from pagemill_worker.checks.written_number import Written

SURE_WORD = 0.5
LOST_DIGITS = 4
LONG_NUMBER_DIGITS = 3
LEAST_TICKS = 4
MOST_CANDIDATES = 10
NEAR = 0.06


def differing_numbers(evidence: Evidence, skipped_lines: Collection[int]) -> list[Difference]:
    page, read = evidence.page, evidence.read
    unpaired = {token.position: token for token in read.numbers if read.is_free(token.position)}
    found, astray = [], []
    for own in page.numbers:
        if own.text in skipped_lines:
            continue
        if not page.is_free(own.position):
            other = read.token_at[page.partner[own.position]]
            if _is_sure(evidence, own) and _differs_in_marks(evidence, own, other):
                found.append(_difference(evidence, own, other, _stands_for(evidence, own, other)))
        elif in_place := _in_its_place(evidence, own, unpaired):
            del unpaired[in_place.position]
            if _is_misread(evidence, own, in_place):
                is_certain = _stands_for(evidence, own, in_place)
                found.append(_difference(evidence, own, in_place, is_certain))
        else:
            astray.append(own)
    lost = []
    for own in astray:
        if not (alike := _most_alike(evidence, own, unpaired)):
            lost.append(own)
        elif _is_misread(evidence, own, unpaired.pop(alike.position)):
            found.append(_difference(evidence, own, alike, is_in_place=False))
    return _without_twins(evidence, found) + _lost(evidence, lost)


def _without_twins(evidence: Evidence, found: list[Difference]) -> list[Difference]:
    """A bare 50 may have been paired with a bare -50, although the reading has both."""
    if not found:
        return found
    on_page, in_reading = (
        Counter(Written.of(side, token).signed for token in side.numbers)
        for side in (evidence.page, evidence.read)
    )
    return [
        each
        for each in found
        if on_page[each.expected or ""] > in_reading[each.expected or ""]
        or (each.own and _has_words(evidence, each.own))
    ]


def _is_sure(evidence: Evidence, own: Token) -> bool:
    """Sure enough for a close look, which decides."""
    return is_sure(evidence.lines[own.text]) or (evidence.word(own).confidence or 0) >= SURE_WORD


def _difference(evidence: Evidence, own: Token, other: Token, is_in_place: bool) -> Difference:
    read, expected = Written.of(evidence.read, other), Written.of(evidence.page, own)
    box = rounded(evidence.word(own).bbox)
    return Difference(
        "number",
        box,
        read.signed,
        expected.signed,
        evidence.blocks_at([other.position]),
        own,
        other,
        is_in_place,
    )


def _neighbours(evidence: Evidence, own: Token) -> Iterator[int]:
    """Where the symbols before and after a number say that it stands in the reading."""
    for step in (-1, 1):
        beside = own.position + step
        if 0 <= beside < len(evidence.page) and evidence.page.partner[beside] != FREE:
            yield evidence.page.partner[beside] - step


def _stands_for(evidence: Evidence, own: Token, other: Token) -> bool:
    """One neighbour is enough if the two are much alike."""
    anchors = list(_neighbours(evidence, own)).count(other.position)
    is_alike = len(own.digits) > 1 and OSA.distance(own.digits, other.digits) <= 1
    return anchors + is_alike >= 2


def _in_its_place(evidence: Evidence, own: Token, unpaired: dict[int, Token]) -> Token | None:
    if (other := evidence.misread.get(own)) and other.position in unpaired:
        return other
    for position in _neighbours(evidence, own):
        if other := unpaired.get(position):
            is_in_line = len(evidence.page.of_text(own.text)) > 1
            if _stands_for(evidence, own, other) or (is_in_line and _is_read(evidence, own)):
                return other
    return None


def _is_read(evidence: Evidence, own: Token) -> bool:
    """Whether the rest of its line is in the reading."""
    rest = evidence.sizes[own.text] - len(own.digits)
    unread = evidence.page.free_size(evidence.page.of_text(own.text)) - len(own.digits)
    return rest > 0 and unread <= 0.2 * rest


def _most_alike(evidence: Evidence, own: Token, unpaired: dict[int, Token]) -> Token | None:
    """With a digit changed, added, lost or swapped."""
    choices = {position: other.digits for position, other in unpaired.items()}
    for *_, position in process.extract(
        own.digits, choices, scorer=OSA.distance, score_cutoff=1, limit=MOST_CANDIDATES
    ):
        # A short number, such as a folio that was left out, resembles too many others.
        is_alone = len(evidence.read.of_text(unpaired[position].text)) == 1
        if len(own.digits) + is_alone >= LONG_NUMBER_DIGITS or _is_near(evidence, own, position):
            return unpaired[position]
    return None


def _is_near(evidence: Evidence, own: Token, position: int) -> bool:
    """Whether what the reading has beside that position stands at about the number's height."""
    height = middle(evidence.word(own).bbox)[1]
    beside = (at for at in (position - 1, position + 1) if 0 <= at < len(evidence.read))
    places = [evidence.place([at]) for at in beside]
    return any(box and abs(middle(box)[1] - height) < NEAR for box in places)


def _is_misread(evidence: Evidence, own: Token, other: Token) -> bool:
    if evidence.is_exact(own):
        return True
    if not _is_sure(evidence, own):
        return False
    if evidence.is_in_formula(other) and not _stands_for(evidence, own, other):
        return False
    # The second reader takes an O for a 0, and joins or parts numbers, however sure it is.
    return own.digits not in other.digits and other.digits not in own.digits


def _differs_in_marks(evidence: Evidence, own: Token, other: Token) -> bool:
    """For numbers with the same digits."""
    page, read = Written.of(evidence.page, own), Written.of(evidence.read, other)
    is_exact = evidence.is_exact(own)
    if evidence.is_in_formula(other) or own.digits != other.digits:
        return False
    if page.signed != page.number and not read.may_be_negative:
        # A dash that opens a line may be a bullet, which the reading has made a list of.
        return page.is_amount or page.before.strip() != "-" or not _has_words(evidence, own)
    if is_exact and read.minus and not page.may_be_negative:
        return not _follows_a_dash(evidence, own)
    if page.decimals != read.decimals:
        # The second reader may overlook a point, but does not imagine one.
        return is_exact or page.decimals is not None
    # 1,500 is not 1.500, although either may be written for 1500.
    is_other_mark = page.number != read.number and len(page.number) == len(read.number)
    return is_exact and is_other_mark and not page.decimals


def _follows_a_dash(evidence: Evidence, own: Token) -> bool:
    """One at the far side of its cell, or at the end of the line above."""
    line = evidence.lines[own.text]
    if any(map(str.isalnum, line.text[: own.start])):
        return False
    left, top, _, bottom = line.bbox
    beside = [x for x in evidence.lines if top < middle(x.bbox)[1] < bottom and x.bbox[0] < left]
    before = max(beside, key=lambda x: x.bbox[0], default=evidence.lines[own.text - 1])
    return before.text.rpartition(" ")[2] in ("-", "−", "–")


def _has_words(evidence: Evidence, own: Token) -> bool:
    return any(map(str.isalpha, evidence.lines[own.text].text))


def _lost(evidence: Evidence, candidates: list[Token]) -> list[Difference]:
    """A few digits go unremarked: they are a folio, a footnote's mark or a line's number."""
    ticks = _ticks([own for own in candidates if not _has_words(evidence, own)])
    lost = [
        own
        for own in candidates
        if own.text in evidence.required and own not in ticks and _is_missed(evidence, own)
    ]
    written = [Written.of(evidence.page, own) for own in lost]
    if sum(len(own.digits) for own in lost) < LOST_DIGITS and not any(w.is_amount for w in written):
        return []
    return [
        Difference("lost_number", rounded(evidence.word(own).bbox), None, number.signed, own=own)
        for own, number in zip(lost, written, strict=True)
    ]


def _is_missed(evidence: Evidence, own: Token) -> bool:
    is_amount = Written.of(evidence.page, own).is_amount
    if not evidence.is_exact(own):
        read = evidence.read
        return (
            is_amount
            and _is_sure(evidence, own)
            and not any(
                own.digits in other.digits for other in read.numbers if read.is_free(other.position)
            )
        )
    # A bare number may be the label of a figure that the model has not placed.
    return is_amount or _is_read(evidence, own) or not evidence.has_unplaced_figure


def _ticks(bare: list[Token]) -> set[Token]:
    """Numbers at even steps mark a chart's axis, or count the lines of a draft."""
    values = {}
    for token in bare:
        if re.fullmatch(r"\d{1,12}(\.\d+)?", number := (token.number or "").replace(",", "")):
            values[token] = round(float(number) * 1000)
    present = set(values.values())
    steps = Counter(high - low for low, high in pairwise(sorted(present)))
    even: set[int] = set()
    for step, _ in steps.most_common(8):
        for start in present:
            if present.issuperset(run := range(start, start + LEAST_TICKS * step, step)):
                even.update(run)
    return {token for token, value in values.items() if value in even}
