"""Crops of a page's figures, and the links to them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pagemill_core.document.blocks import Block, Box
from pagemill_worker.decoding.interface import ImageRule, PageImage

FIGURE_RULE = ImageRule(dpi=200, longest_side=4000, encoding="jpeg", jpeg_quality=90)


def link_figures(
    blocks: Sequence[Block], page_number: int, crop: Callable[[Sequence[Box]], list[PageImage]]
) -> tuple[tuple[Block, ...], dict[str, bytes]]:
    """A figure whose place the model did not give stays as it is."""
    boxes = {
        index: block.bbox
        for index, block in enumerate(blocks)
        if block.type == "figure" and block.bbox
    }
    images = crop(list(boxes.values())) if boxes else []
    linked = list(blocks)
    figures: dict[str, bytes] = {}
    for index, image in zip(boxes, images, strict=True):
        name = f"p{page_number}-{len(figures) + 1}.jpg"
        figures[name] = image.data
        markdown = f"![Figure](figures/{name})\n\n{blocks[index].markdown}".rstrip()
        linked[index] = replace(blocks[index], markdown=markdown)
    return tuple(linked), figures
