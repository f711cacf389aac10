"""The way in: lines of one page to its blocks."""

from collections.abc import Sequence

from pagemill_core.blocks import Block
from pagemill_worker.layout.lines import TextLine
from pagemill_worker.markdown.escape import escape_text


def arrange(lines: Sequence[TextLine], page_size: tuple[int, int]) -> list[Block]:
    ordered = sorted(lines, key=lambda line: (line.bbox[1], line.bbox[0]))
    return [Block("text", escape_text(x.text), x.bbox) for x in ordered if x.text.strip()]
