"""Gives each block of a reading its place on the page, and its confidence."""

from collections import Counter, defaultdict
from dataclasses import replace

from pagemill_core.document.blocks import Block, Heading
from pagemill_core.document.boxes import Box, around, rounded
from pagemill_worker.checks.agreement import Agreement
from pagemill_worker.checks.evidence import Evidence
from pagemill_worker.checks.symbols import FREE

LEAST_SHARE_TO_PLACE = 0.6
CONTRADICTED = 0.5
"""What is left of the confidence of a block or a page that is contradicted."""


def placed(evidence: Evidence, agreement: Agreement) -> tuple[Block, ...]:
    """A box that the model gave is kept."""
    parts = defaultdict(list)
    for index, passage in enumerate(evidence.passages):
        if not passage.in_figure:
            parts[passage.block].append(evidence.read.of_text(index))
    contradicted = {block for difference in agreement.differences for block in difference.blocks}
    blocks = list(evidence.blocks)
    for index, own in parts.items():
        if not (size := sum(map(evidence.read.size, own))):
            continue
        block, share = blocks[index], 1 - sum(map(evidence.read.free_size, own)) / size
        is_found = share >= LEAST_SHARE_TO_PLACE
        if is_found and not block.bbox:
            block = replace(block, bbox=_place(evidence, own))
        if is_found and isinstance(block, Heading) and not block.size:
            block = replace(block, size=_type_size(evidence, own[0]))
        if is_found or index in contradicted:
            certainty = 1 if block.confidence is None else block.confidence
            confidence = share * certainty * (CONTRADICTED if index in contradicted else 1)
            block = replace(block, confidence=round(confidence, 3))
        blocks[index] = block
    return tuple(blocks)


def _type_size(evidence: Evidence, part: range) -> float | None:
    """Only a page's own text tells it."""
    partner = next((at for at in evidence.read.partner[part.start : part.stop] if at != FREE), FREE)
    if partner == FREE or not evidence.is_exact(token := evidence.page.token_at[partner]):
        return None
    _, top, _, bottom = evidence.lines[token.text].bbox
    return round((bottom - top) * evidence.size[1] / max(evidence.size), 4)


def _place(evidence: Evidence, parts: list[range]) -> Box | None:
    """Around the lines that are mostly the block's, since a few letters may be paired by chance."""
    page, partner = evidence.page, evidence.read.partner
    paired = [position for part in parts for position in part if partner[position] != FREE]
    lines = [page.token_at[partner[position]].text for position in paired]
    counts = Counter(lines)
    if own := [line for line, count in counts.items() if 2 * count > len(page.of_text(line))]:
        return rounded(around(evidence.lines[line].bbox for line in own))
    longest = max(counts, key=counts.__getitem__)
    return evidence.place(at for at, line in zip(paired, lines, strict=True) if line == longest)
