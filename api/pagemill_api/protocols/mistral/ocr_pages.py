"""Pages in the shape of Mistral's."""

import base64
from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel, Field

from pagemill_api.protocols.mistral.ocr_request import PageLayout
from pagemill_core.document.blocks import Figure
from pagemill_core.document.boxes import Box
from pagemill_core.document.page import CheckedBy, Finding
from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.json import written_block
from pagemill_core.exports.markdown.document import under_its_warnings

# A PDF's page is measured at this resolution. An image keeps its own pixels.
DPI = 200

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
    findings: list[Finding] = Field(description="Pagemill's own, so with boxes in fractions.")
    checked_by: CheckedBy | None = Field(description="Pagemill's own. Null if it is unchecked.")
    confidence: float | None = Field(description="Pagemill's own.")


class PageShaper:
    """For one reply, since `image_limit` counts over all its pages."""

    def __init__(self, layout: PageLayout, read_figure: Callable[[int, str], bytes | None]) -> None:
        self._layout, self._read_figure = layout, read_figure
        self._images_given = 0

    def shape(self, job_page: JobPage) -> OcrPage:
        summary, page = job_page
        assert page
        assert summary.original_size
        width, height = summary.original_size
        images, blocks, placed = [], [], []
        for block in page.blocks:
            corners, image_id = block.bbox and _corners(block.bbox, width, height), ""
            if isinstance(block, Figure):
                if corners and (image := self._image(summary.number, block, corners)):
                    images.append(image)
                    image_id = image.id
                block = replace(block, image=image_id or None)
            # As `![ID](ID)`, which is what clients look for to put a figure in.
            blocks.append(written := written_block(block, lambda name: f"![{name}]({name})"))
            if corners:
                kind, text = _BLOCK_TYPES.get(written.type, written.type), written.markdown
                placed.append(OcrBlock(type=kind, content=text, image_id=image_id, **dict(corners)))
        apart = {"header": self._layout.extract_header, "footer": self._layout.extract_footer}
        header, footer = (
            _text([block for block in blocks if is_apart and block.type == kind]) or None
            for kind, is_apart in apart.items()
        )
        running_text = _text([block for block in blocks if not apart.get(block.type)])
        return OcrPage(
            index=summary.number - 1,
            # Mistral's clients drop the fields that they do not know.
            markdown=under_its_warnings(job_page, running_text),
            images=images,
            dimensions=OcrDimensions(dpi=DPI, width=width, height=height),
            header=header,
            footer=footer,
            blocks=placed if self._layout.include_blocks and len(placed) == len(blocks) else None,
            warnings=summary.warnings,
            findings=list(page.findings),
            checked_by=summary.checked_by,
            confidence=summary.confidence,
        )

    def _image(self, number: int, figure: Figure, corners: Corners) -> OcrImage | None:
        shorter_side = min(
            corners.bottom_right_x - corners.top_left_x, corners.bottom_right_y - corners.top_left_y
        )
        is_wanted = (
            self._layout.include_image_base64
            and shorter_side >= self._layout.image_min_size
            and self._images_given != self._layout.image_limit
        )
        if not (is_wanted and figure.image and (jpeg := self._read_figure(number, figure.image))):
            return None
        self._images_given += 1
        data_uri = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        return OcrImage(id=figure.image, image_base64=data_uri, **dict(corners))


def _corners(box: Box, width: int, height: int) -> Corners:
    left, top, right, bottom = box
    return Corners(
        top_left_x=round(left * width),
        top_left_y=round(top * height),
        bottom_right_x=round(right * width),
        bottom_right_y=round(bottom * height),
    )


def _text(blocks: list[WrittenBlock]) -> str:
    return "\n\n".join(block.markdown for block in blocks if block.markdown)
