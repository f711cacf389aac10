"""A PDF page's links to the web."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2.raw as raw

from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import Link
from pagemill_core.exports.markdown.links import is_web_address

MOST_LINKS = 2000


def web_links(page: Any) -> Iterator[tuple[Box, Link]]:
    """Each with a box in the page's own coordinates; one that wraps may have one for each line."""
    position, link = ctypes.c_int(), raw.FPDF_LINK()
    for _ in range(MOST_LINKS):
        if not raw.FPDFLink_Enumerate(page, position, link):
            return
        action = raw.FPDFLink_GetAction(link)
        if action and raw.FPDFAction_GetType(action) == raw.PDFACTION_URI:
            length = raw.FPDFAction_GetURIPath(page.pdf, action, None, 0)
            address = ctypes.create_string_buffer(length)
            raw.FPDFAction_GetURIPath(page.pdf, action, address, length)
            if is_web_address(url := address.value.decode(errors="replace").strip()):
                yield from ((box, Link(url)) for box in _boxes(link))


def _boxes(link: Any) -> Iterator[Box]:
    quad, rect = raw.FS_QUADPOINTSF(), raw.FS_RECTF()
    for index in range(count := min(raw.FPDFLink_CountQuadPoints(link), MOST_LINKS)):
        raw.FPDFLink_GetQuadPoints(link, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        yield min(xs), min(ys), max(xs), max(ys)
    if not count and raw.FPDFLink_GetAnnotRect(link, rect):
        yield rect.left, rect.bottom, rect.right, rect.top
