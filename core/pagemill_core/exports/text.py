"""Blocks as plain text. Lines stay lines, a list keeps its numbers, and a formula its LaTeX."""

from collections.abc import Iterable
from typing import assert_never

from pagemill_core.document.blocks import (
    Block,
    Code,
    Figure,
    Formula,
    Group,
    Heading,
    List,
    Paragraph,
    Rule,
    Table,
)
from pagemill_core.document.spans import Spans
from pagemill_core.document.written import WrittenBlock


def spans_text(spans: Spans) -> str:
    return "".join(span.text for span in spans).strip()


def blocks_text(blocks: Iterable[Block]) -> str:
    return "\n".join(filter(None, map(block_text, blocks)))


def block_text(block: Block) -> str:
    match block:
        case Paragraph() | Heading():
            return spans_text(block.spans)
        case List():
            items = (f"{item.number or ''} {blocks_text(item.blocks)}" for item in block.items)
            return "\n".join(map(str.strip, items))
        case Table():
            rows = ("\t".join(spans_text(cell.spans) for cell in row) for row in block.rows)
            return "\n".join(rows)
        case Code():
            return block.text
        case Formula():
            return block.latex
        case Figure() | Group():
            return blocks_text(block.blocks)
        case Rule():
            return ""
        case WrittenBlock():
            return block.markdown
        case _:
            assert_never(block)
