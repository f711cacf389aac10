"""The documents that are attached to a PDF, as those of a portfolio are."""

import ctypes
import io
import re
from functools import partial
from typing import Any

import pypdfium2.raw as raw

from pagemill_worker.decoding.members import Member, in_natural_order
from pagemill_worker.decoding.pdf.strings import text_from

# Such as an invoice's XML, which repeats its pages, or the settings of the program that made it.
_FOR_PROGRAMS = re.compile(
    r"\.(xml|xsd|xmp|json|joboptions|icc|p7[sb]|c2pa|swf|js|css)$|^[^.]*$", re.IGNORECASE
)


def attached_documents(pdf: Any) -> list[Member]:
    members = []
    for index in range(pdf.count_attachments()):
        file, size = raw.FPDFDoc_GetAttachment(pdf, index), ctypes.c_ulong()
        name = text_from(partial(raw.FPDFAttachment_GetName, file))
        if _FOR_PROGRAMS.search(name) and _data(pdf, index).read(5) != b"%PDF-":
            continue
        raw.FPDFAttachment_GetFile(file, None, 0, size)
        members.append(Member(name or "attachment", size.value, partial(_data, pdf, index)))
    return in_natural_order(members)


def _data(pdf: Any, index: int) -> io.BytesIO:
    file, size = raw.FPDFDoc_GetAttachment(pdf, index), ctypes.c_ulong()
    raw.FPDFAttachment_GetFile(file, None, 0, size)
    raw.FPDFAttachment_GetFile(file, data := ctypes.create_string_buffer(size.value), size, size)
    return io.BytesIO(data.raw)
