"""What readers have written on a PDF's page, or pinned to it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pypdfium2.raw as raw

from pagemill_worker.decoding.interface import Comment
from pagemill_worker.decoding.pdf.strings import text_from

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NO_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_POPUP)
_DRAWN = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_SQUARE)


def comments_on(page: Any) -> Iterator[Comment]:
    """Each with a box in the page's own coordinates."""
    for kind, note in _annotations(page):
        if kind in _NO_COMMENTS or raw.FPDFAnnot_GetFlags(note) & _UNSEEN:
            continue
        text, author = (
            text_from(partial(raw.FPDFAnnot_GetStringValue, note, key)).strip()
            for key in (b"Contents", b"T")
        )
        if text:
            raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
            box = rect.left, rect.bottom, rect.right, rect.top
            yield Comment(text, author, box, may_be_drawn=kind in _DRAWN)


def pinned_files(page: Any) -> int:
    return sum(kind == raw.FPDF_ANNOT_FILEATTACHMENT for kind, _ in _annotations(page))


def _annotations(page: Any) -> Iterator[tuple[int, Any]]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            yield raw.FPDFAnnot_GetSubtype(annotation), annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
