"""Pages in the shape of Mistral's."""

import base64
import re
from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel, Field

from pagemill_api.protocols.mistral.ocr_request import PageLayout
from pagemill_core.document.blocks import Block, Box
from pagemill_core.resources import Page

# A PDF's page is measured at this resolution. An image keeps its own pixels.
DPI = 200

_FIGURE_LINK = re.compile(r"!\[Figure]\(figures/([^)]+)\)")
_BLOCK_TYPES = {"heading": "title", "formula": "equation", "figure": "image", "footnote": "text"}


class Corners(BaseModel):
    top_left_x: int
    top_left_y: int
    bottom_right_x: int
    bottom_right_y: int


class OcrImage(Corners):
    id: str
    image_base64: str = Field(description="A JPEG, as a data URI.")


class OcrBlock(Corners):
    type: str
    content: str
    image_id: str = Field(description="Empty unless the block is one of the page's `images`.")


class OcrDimensions(BaseModel):
    dpi: int
    width: int
    height: int


class OcrPage(BaseModel):
    index: int = Field(description="From 0.")
    markdown: str
    images: list[OcrImage]
    dimensions: OcrDimensions
    header: str | None
    footer: str | None
    blocks: list[OcrBlock] | None = Field(description="Null if the model does not place them all.")
    warnings: list[str] = Field(description="Pagemill's own, as on a job's page.")


class PageShaper:
    """For one reply, since `image_limit` counts over all its pages."""

    def __init__(
        self, layout: PageLayout, read_figure: Callable[[Page, str], bytes | None]
    ) -> None:
        self._layout, self._read_figure = layout, read_figure
        self._images_given = 0

    def shape(self, page: Page) -> OcrPage:
        assert page.original_size
        width, height = page.original_size
        images, blocks, placed = [], [], []
        for block in page.blocks:
            if block.bbox:
                corners = _corners(block.bbox, width, height)
                block, image = self._with_image(page, block, corners)
                images += [image] if image else []
                kind, image_id = _BLOCK_TYPES.get(block.type, block.type), image.id if image else ""
                placed.append(
                    OcrBlock(type=kind, content=block.markdown, image_id=image_id, **dict(corners))
                )
            blocks.append(block)
        apart = {"header": self._layout.extract_header, "footer": self._layout.extract_footer}
        header, footer = (
            _text([block for block in blocks if is_apart and block.type == kind]) or None
            for kind, is_apart in apart.items()
        )
        return OcrPage(
            index=page.number - 1,
            markdown=_text([block for block in blocks if not apart.get(block.type)]),
            images=images,
            dimensions=OcrDimensions(dpi=DPI, width=width, height=height),
            header=header,
            footer=footer,
            blocks=placed if self._layout.include_blocks and len(placed) == len(blocks) else None,
            warnings=page.warnings,
        )

    def _with_image(
        self, page: Page, block: Block, corners: Corners
    ) -> tuple[Block, OcrImage | None]:
        """Links a figure as `![ID](ID)`, which is what clients look for to put it in."""
        is_cropped = self._layout.include_image_base64 and block.type == "figure"
        if not (link := is_cropped and _FIGURE_LINK.match(block.markdown)):
            return block, None
        name, rest = link[1], block.markdown[link.end() :]
        shorter_side = min(
            corners.bottom_right_x - corners.top_left_x, corners.bottom_right_y - corners.top_left_y
        )
        is_wanted = (
            shorter_side >= self._layout.image_min_size
            and self._images_given != self._layout.image_limit
        )
        if not (jpeg := is_wanted and self._read_figure(page, name)):
            return replace(block, markdown=rest.lstrip()), None
        self._images_given += 1
        data_uri = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        image = OcrImage(id=name, image_base64=data_uri, **dict(corners))
        return replace(block, markdown=f"![{name}]({name}){rest}"), image


def _corners(box: Box, width: int, height: int) -> Corners:
    left, top, right, bottom = box
    return Corners(
        top_left_x=round(left * width),
        top_left_y=round(top * height),
        bottom_right_x=round(right * width),
        bottom_right_y=round(bottom * height),
    )


def _text(blocks: list[Block]) -> str:
    return "\n\n".join(block.markdown for block in blocks if block.markdown)
