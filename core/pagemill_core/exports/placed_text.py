"""What hOCR and ALTO share: a page as blocks of lines of words, in pixels."""

import html
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from pagemill_core.document.boxes import Box, around
from pagemill_core.document.page import Page
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.text import block_text

PixelBox = tuple[int, int, int, int]

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class TextWord(NamedTuple):
    text: str
    box: PixelBox | None = None
    confidence: float | None = None


class TextLine(NamedTuple):
    words: list[TextWord]
    box: PixelBox | None = None


class TextBlock(NamedTuple):
    lines: list[TextLine]
    box: PixelBox | None = None
    rotation: int = 0
    """The clockwise degrees that would turn it upright."""


def text_blocks(page: Page | None) -> Iterator[TextBlock]:
    """A page that was never drawn, or that failed, has its words without places."""
    if page and page.placed and (size := page.size):

        def pixels(box: Box) -> PixelBox:
            left, top, right, bottom = (
                round(x * side) for x, side in zip(box, size * 2, strict=True)
            )
            return left, top, right, bottom

        for (_, rotation), group in groupby(page.placed, key=lambda x: (x.block, x.rotation)):
            placed = list(group)
            lines = [
                TextLine(
                    [TextWord(w.text, pixels(w.bbox), w.confidence) for w in x.words],
                    pixels(x.bbox),
                )
                for x in placed
            ]
            yield TextBlock(lines, pixels(around(line.bbox for line in placed)), rotation)
        return
    for block in page.blocks if page else ():
        rows = (row.split() for row in block_text(block).splitlines())
        if lines := [TextLine([TextWord(word) for word in row]) for row in rows if row]:
            yield TextBlock(lines)


def fate(job_page: JobPage) -> str:
    """What a person should know of the page, in codes. Empty if nothing."""
    summary = job_page.summary
    if summary.status == "succeeded":
        return " ".join(summary.warnings)
    return f"failed {summary.error.code}" if summary.error else "cancelled"


def escaped(text: str) -> str:
    return html.escape(_NOT_IN_XML.sub("\ufffd", text))
