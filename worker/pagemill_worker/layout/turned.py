"""A table or a passage that is turned on an upright page."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box, around, holds, middle, turn_box
from pagemill_core.document.lines import Line

LEAST_LINES = 6

Size = tuple[int, int]
Arrange = Callable[..., tuple[tuple[Block, ...], list[Line]]]
Inset = tuple[Block, list[Line]]


def take_turned_insets(
    lines: Sequence[Line], rulings: Sequence[Box], size: Size, arrange: Arrange
) -> tuple[list[Inset], Sequence[Line], Sequence[Box]]:
    """Their blocks, each with its lines; and the lines and rulings that are left."""
    insets: list[Inset] = []
    for rotation in (90, 270):
        turned = [line for line in lines if line.rotation == rotation]
        if len(turned) < LEAST_LINES:
            continue
        area = around(line.bbox for line in turned)
        # A lone figure shows no direction.
        inside = [line for line in lines if holds(area, middle(line.bbox))]
        if (
            sum(len(line.text) > 2 for line in inside if line.rotation != rotation)
            > len(turned) / 5
        ):
            continue
        own = [box for box in rulings if _meets(box, area)]
        upright = {_turned(line, rotation): line for line in inside}
        boxes = [turn_box(box, rotation) for box in own]
        blocks, order = arrange(list(upright), size[::-1], rulings=boxes)
        if not any(block.type == "table" for block in blocks):
            continue
        placed = [replace(b, bbox=turn_box(b.bbox or area, -rotation)) for b in blocks]
        sources = [upright.get(line) or _turned(line, -rotation) for line in order]
        # They stand as one, so that the page's layout keeps their order.
        whole = around(block.bbox or area for block in placed)
        insets += [(replace(b, bbox=whole), [] if n else sources) for n, b in enumerate(placed)]
        lines = [line for line in lines if not holds(area, middle(line.bbox))]
        rulings = [box for box in rulings if not _meets(box, area)]
    return insets, lines, rulings


def _turned(line: Line, rotation: int) -> Line:
    words = tuple(replace(word, bbox=turn_box(word.bbox, rotation)) for word in line.words)
    return replace(line, bbox=turn_box(line.bbox, rotation), words=words, rotation=0)


def _meets(box: Box, area: Box, reach: float = 0.06) -> bool:
    return all(box[n] < area[n + 2] + reach and box[n + 2] > area[n] - reach for n in (0, 1))
