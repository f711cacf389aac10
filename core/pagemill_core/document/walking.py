"""Going through all that a page's blocks hold."""

from collections.abc import Iterable, Iterator

from pagemill_core.document.blocks import Block, Figure, Group, Heading, List, Paragraph, Table
from pagemill_core.document.spans import Span


def spans_in(blocks: Iterable[Block]) -> Iterator[Span]:
    for block in blocks:
        match block:
            case Paragraph() | Heading():
                yield from block.spans
            case Table():
                yield from (span for row in block.rows for cell in row for span in cell.spans)
            case List():
                yield from spans_in(inner for item in block.items for inner in item.blocks)
            case Figure() | Group():
                yield from spans_in(block.blocks)
