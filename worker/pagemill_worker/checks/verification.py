"""Checks a page that has been read: against its own text, and against the second reader.

The second reader accuses only after it has read every line, and a number twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_core.document.page import CheckedBy, Page
from pagemill_core.errors import RenderFailed
from pagemill_core.exports.text import block_text
from pagemill_core.page_options import Verify
from pagemill_worker.checks import findings
from pagemill_worker.checks.agreement import Agreement, compare
from pagemill_worker.checks.close_look import finds_expected, rules_out_reading
from pagemill_worker.checks.corrections import can_correct, corrected
from pagemill_worker.checks.evidence import Difference, Evidence
from pagemill_worker.checks.links import linked
from pagemill_worker.checks.placing import CONTRADICTED, placed
from pagemill_worker.checks.sample import look_up
from pagemill_worker.decoding.interface import CloseLook, RenderedPage

LEAST_LEGIBLE_SHARE = 0.5
MOST_CLOSE_LOOKS = 60


class SecondReader(Protocol):
    """Of one upright page."""

    def read_lines(self, known: Sequence[Box]) -> tuple[Line, ...]: ...

    def read_words(self, boxes: Sequence[Box]) -> tuple[CloseLook, ...]: ...

    def shows_writing(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class Verified:
    page: Page
    agreement: float | None = None
    """With the page's own text, if it has any."""


def verified(
    page: Page, rendered: RenderedPage, verify: Verify, reader: SecondReader | None
) -> Verified:
    try:
        return _verified(page, rendered, verify, None if verify == "off" else reader)
    except RenderFailed:
        unverified = replace(page, findings=(*page.findings, findings.UNVERIFIED))
        return _verified(unverified, rendered, "off", None)


def _verified(
    page: Page, rendered: RenderedPage, verify: Verify, reader: SecondReader | None
) -> Verified:
    layer, size = rendered.text_layer, rendered.original_size
    own_lines, is_complete = (layer.lines, layer.complete) if layer else ((), False)
    evidence = Evidence(page.blocks, own_lines, size, complete=is_complete) if layer else None
    agreement = compare(evidence) if evidence else Agreement(None, ())
    own_score = agreement.score
    is_own = bool(layer and layer.speaks_for_page) and own_score is not None
    checked_by: CheckedBy | None = "text_layer" if is_own else None
    sample = None

    if reader and not is_complete:
        sample = look_up(rendered.sample, page.blocks)
        is_unexplained = bool(agreement.surplus) if is_own else sample.is_too_thin
        if verify == "full" or sample.is_in_doubt or is_unexplained:
            lines = reader.read_lines([line.bbox for line in own_lines])
            # Ink in which no line is found may be writing that is too faint or too strange.
            is_whole = bool(own_lines or lines) or not reader.shows_writing()
            fuller = Evidence(page.blocks, own_lines + lines, size, complete=is_whole)
            # Among handwriting or a strange script, even the lines that seem sure are not.
            if fuller.legible_share() >= LEAST_LEGIBLE_SHARE or (is_whole and not fuller.lines):
                evidence, agreement, checked_by = fuller, compare(fuller), checked_by or "full"
                page = _with_lines(page, lines)
        elif sample.confidence:
            checked_by = checked_by or "sample"

    certainty = _certainty(page.blocks)
    if evidence:
        page, agreement = _with_verdict(page, evidence, agreement, reader)
        if layer and layer.links:
            page = replace(page, blocks=linked(evidence, page.blocks, layer.links))
        if agreement.differences and not checked_by:
            checked_by = "text_layer"
    share = sample.confidence if sample and checked_by == "sample" else agreement.score
    confidence = certainty
    if checked_by and share is not None:
        doubt = CONTRADICTED if agreement.differences else 1
        confidence = round(share * doubt * (1 if certainty is None else certainty), 3)
    return Verified(replace(page, checked_by=checked_by, confidence=confidence), own_score)


def _with_lines(page: Page, lines: Sequence[Line]) -> Page:
    """An engine's own lines are kept."""
    if any(line.source == "line_reader" for line in page.lines):
        return page
    return replace(page, lines=(*page.lines, *(line for line in lines if line.text)))


def _with_verdict(
    page: Page, evidence: Evidence, agreement: Agreement, reader: SecondReader | None
) -> tuple[Page, Agreement]:
    """The page with its findings, corrections and boxes, and the differences that remain."""
    looks = _close_looks(evidence, agreement.differences, reader) if reader else {}
    mended, left = [], []
    for difference in agreement.differences:
        look = looks.get(difference)
        if difference.own and not evidence.is_exact(difference.own):
            if look and rules_out_reading(difference, look):
                left.append(difference)
        elif look and finds_expected(difference, look):
            mended.append(difference)
        else:
            left.append(difference)
    agreement = replace(agreement, differences=tuple(left))
    found = *findings.disagreements(evidence, left), *map(findings.correction, mended)
    blocks = placed(evidence, agreement)
    blocks = corrected(evidence, blocks, mended) if mended else blocks
    return replace(page, blocks=blocks, findings=page.findings + found), agreement


def _close_looks(
    evidence: Evidence, differences: Sequence[Difference], reader: SecondReader
) -> dict[Difference, CloseLook]:
    """At each number that only the second reader vouches for, or that could be corrected."""
    boxes = {
        each: each.bbox
        for each in differences
        if each.own
        and each.bbox
        and (not evidence.is_exact(each.own) or can_correct(evidence, each))
    }
    looks = reader.read_words(list(boxes.values())[:MOST_CLOSE_LOOKS]) if boxes else ()
    return dict(zip(boxes, looks, strict=False))


def _certainty(blocks: Sequence[Block]) -> float | None:
    """The model's own, where it gave any."""
    sized = [(b.confidence, len(block_text(b))) for b in blocks if b.confidence is not None]
    size = sum(length for _, length in sized)
    return round(sum(sure * length for sure, length in sized) / size, 3) if size else None
