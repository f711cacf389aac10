"""What the fields of a PDF form show."""

import ctypes
from collections.abc import Iterator
from functools import partial
from typing import Any

import pypdfium2.raw as raw

from pagemill_core.document.boxes import Box
from pagemill_core.document.choices import EMPTY_BOX, TICKED_BOX
from pagemill_worker.decoding.pdf.strings import text_from

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TEXT_FIELDS = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX)
_CHOICES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_USUAL_SIZE = 11
_PASSWORD = 1 << 13


def field_texts(page: Any) -> Iterator[tuple[str, Box, Box]]:
    """Each with its own box and its field's, in the page's own coordinates."""
    if not (form := page.formenv):
        return
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        field, rect = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        try:
            text = _shown(form, field)
            raw.FPDFAnnot_GetRect(field, rect)
            box = rect.left, rect.bottom, rect.right, rect.top
            if text:
                yield text, _lettering(field, form, box), box
        finally:
            raw.FPDFPage_CloseAnnot(field)


def _shown(form: Any, field: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    if (
        kind not in _TEXT_FIELDS + _CHOICES
        or raw.FPDFAnnot_GetFlags(field) & _UNSEEN
        or raw.FPDFAnnot_GetFormFieldFlags(form, field) & _PASSWORD
    ):
        return ""
    if kind in _CHOICES:
        return TICKED_BOX if raw.FPDFAnnot_IsChecked(form, field) else EMPTY_BOX
    if kind == raw.FPDF_FORMFIELD_COMBOBOX:
        # Its value may be a code, where the page shows a label.
        for option in range(raw.FPDFAnnot_GetOptionCount(form, field)):
            if raw.FPDFAnnot_IsOptionSelected(form, field, option):
                return text_from(partial(raw.FPDFAnnot_GetOptionLabel, form, field, option))
    return text_from(partial(raw.FPDFAnnot_GetFormFieldValue, form, field))


def _lettering(field: Any, form: Any, box: Box) -> Box:
    """One em in the middle of the field, which may be much taller than its text."""
    size, (left, bottom, right, top) = ctypes.c_float(), box
    raw.FPDFAnnot_GetFontSize(form, field, size)
    half = min(size.value if size.value > 0 else _USUAL_SIZE, abs(top - bottom)) / 2
    return left, (top + bottom) / 2 - half, right, (top + bottom) / 2 + half
