"""A page of which only the markdown and the written blocks are known, as version 1 stored it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagemill_core.document.blocks import Block, Figure
from pagemill_core.document.page import Page
from pagemill_core.document.written import WrittenBlock

_CROP = re.compile(r"!\[Figure]\(figures/(p[0-9]+-[0-9]+\.jpg)\)(?:\n\n|\Z)")


def page_as_written(markdown: str, blocks: Sequence[WrittenBlock]) -> Page:
    """Exported again, it gives the same markdown and the same blocks."""
    whole = "\n\n".join(block.markdown for block in blocks if block.markdown)
    return Page(tuple(map(_with_crop, blocks)), omits_headers_footers=markdown != whole)


def _with_crop(block: WrittenBlock) -> Block:
    """Exports link to a figure's crop each in their own way."""
    if block.type != "figure" or not (link := _CROP.match(block.markdown)):
        return block
    account = replace(block, markdown=block.markdown[link.end() :])
    return Figure((account,), link[1], bbox=block.bbox)
