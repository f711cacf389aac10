"""Pages in the shape of Mistral's."""

import base64
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from pagemill_api.protocols.mistral.confidences import (
    BlockScores,
    PageScores,
    WordScore,
    block_scores,
    page_scores,
    word_scores,
)
from pagemill_api.protocols.mistral.ocr_request import PageLayout
from pagemill_core.document.blocks import Figure, Table
from pagemill_core.document.boxes import Box
from pagemill_core.document.page import CheckedBy, Finding
from pagemill_core.document.walking import spans_in
from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.json import written_block
from pagemill_core.exports.markdown.document import under_its_warnings
from pagemill_core.exports.markdown.tables import html_table

# A PDF's page is measured at this resolution. An image keeps its own pixels.
DPI = 200

_BLOCK_TYPES = {"heading": "title", "formula": "equation", "figure": "image", "footnote": "text"}


class Corners(BaseModel):
    top_left_x: int
    top_left_y: int
    bottom_right_x: int
    bottom_right_y: int


class OcrImage(BaseModel):
    """A picture in an Office file has no corners."""

    id: str
    top_left_x: int | None = None
    top_left_y: int | None = None
    bottom_right_x: int | None = None
    bottom_right_y: int | None = None
    image_base64: str = Field(description="A JPEG, as a data URI.")


class OcrBlock(Corners):
    type: str
    content: str
    image_id: str = Field(description="Empty unless the block is one of the page's `images`.")
    table_id: str | None = None
    confidence_scores: BlockScores | None = None


class OcrTable(BaseModel):
    id: str
    content: str
    format: str
    word_confidence_scores: list[WordScore] | None


class OcrDimensions(BaseModel):
    dpi: int
    width: int
    height: int


class OcrPage(BaseModel):
    index: int = Field(description="From 0.")
    markdown: str
    images: list[OcrImage]
    tables: list[OcrTable]
    hyperlinks: list[str]
    dimensions: OcrDimensions | None = Field(description="Null for an Office file or the like.")
    confidence_scores: PageScores | None = Field(description="Null if the page is unchecked.")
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
        self._images_given = self._tables_given = 0

    def shape(self, job_page: JobPage) -> OcrPage:
        summary, page = job_page
        assert page
        width, height = summary.original_size or (0, 0)
        granularity = self._layout.confidence_scores_granularity
        images, tables, blocks, placed = [], [], [], []
        for block in page.blocks:
            corners = block.bbox and _corners(block.bbox, width, height)
            more: dict[str, Any] = {"image_id": ""}
            if isinstance(block, Figure):
                if image := self._image(summary.number, block, corners):
                    images.append(image)
                    more["image_id"] = image.id
                block = replace(block, image=more["image_id"] or None)
            # As `![ID](ID)`, which is what clients look for to put a figure in.
            blocks.append(written := written_block(block, lambda name: f"![{name}]({name})"))
            if isinstance(block, Table) and self._layout.table_format:
                tables.append(table := self._table(block, written, summary.confidence))
                blocks[-1] = replace(written, markdown=f"[{table.id}]({table.id})")
                written, more["table_id"] = replace(written, markdown=table.content), table.id
            if corners:
                more["confidence_scores"] = (
                    block_scores(written) if granularity == "block" else None
                )
                kind, text = _BLOCK_TYPES.get(written.type, written.type), written.markdown
                placed.append(OcrBlock(type=kind, content=text, **more, **dict(corners)))
        apart = {"header": self._layout.extract_header, "footer": self._layout.extract_footer}
        header, footer = (
            _text([block for block in blocks if is_apart and block.type == kind]) or None
            for kind, is_apart in apart.items()
        )
        running = [block for block in blocks if block.markdown and not apart.get(block.type)]
        # Mistral's clients drop the fields that they do not know.
        markdown, scores = under_its_warnings(job_page, _text(running)), None
        if granularity and (sure := summary.confidence) is not None:
            words = word_scores(sure, running, markdown) if granularity == "word" else []
            scores = page_scores(sure, blocks, words)
        links = (span.link.url for span in spans_in(page.blocks) if span.link)
        return OcrPage(
            index=summary.number - 1,
            markdown=markdown,
            images=images,
            tables=tables,
            hyperlinks=list(dict.fromkeys(links)),
            dimensions=OcrDimensions(dpi=DPI, width=width, height=height) if width else None,
            confidence_scores=scores,
            header=header,
            footer=footer,
            blocks=placed if self._layout.include_blocks and len(placed) == len(blocks) else None,
            warnings=summary.warnings,
            findings=list(page.findings),
            checked_by=summary.checked_by,
            confidence=summary.confidence,
        )

    def _table(self, table: Table, written: WrittenBlock, sure: float | None) -> OcrTable:
        is_html = self._layout.table_format == "html"
        name = f"tbl-{self._tables_given}.{'html' if is_html else 'md'}"
        self._tables_given += 1
        content, words = html_table(table.rows) if is_html else written.markdown, None
        if self._layout.confidence_scores_granularity == "word" and sure is not None:
            words = word_scores(sure, [replace(written, markdown=content)], content)
        kind = "html" if is_html else "markdown"
        return OcrTable(id=name, content=content, format=kind, word_confidence_scores=words)

    def _image(self, number: int, figure: Figure, corners: Corners | None) -> OcrImage | None:
        shorter_side = math.inf
        if corners:
            across = corners.bottom_right_x - corners.top_left_x
            shorter_side = min(across, corners.bottom_right_y - corners.top_left_y)
        is_wanted = (
            self._layout.include_image_base64
            and shorter_side >= self._layout.image_min_size
            and self._images_given != self._layout.image_limit
        )
        if not (is_wanted and figure.image and (jpeg := self._read_figure(number, figure.image))):
            return None
        self._images_given += 1
        data_uri = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        return OcrImage(id=figure.image, image_base64=data_uri, **dict(corners or {}))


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
