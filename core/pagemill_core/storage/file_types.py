"""Tells a file's type from its first bytes, whatever its name says, and decodes nothing.

The worker's `decoding/formats.py` says what opens each type.
"""

import codecs
import re

from pagemill_core.errors import EmptyFile, UnsupportedType

SNIFF_BYTES = 8192
"""How much of a file's start `sniff` wants."""

PDF = "application/pdf"
TIFF = "image/tiff"

_SUPPORTED = "PDF, PNG, JPEG, TIFF, JPEG 2000, WebP, HEIC, AVIF, BMP and GIF"
_AS_PDF = "export it as PDF"
_AS_PNG = "export it as PNG or JPEG"
_UNPACK = "unpack it and send each document by itself"
_NO_PAGES = "it has no pages to read"

_SIGNATURES = {
    rb"%PDF-": PDF,
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"(II[*+]\0|MM\0[*+])(?!....CR\x02)": TIFF,
    rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51": "image/jp2",
    rb"RIFF....WEBP": "image/webp",
    rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0": "image/bmp",
    rb"GIF8[79]a": "image/gif",
}

_ZIP = rb"PK\x03\x04"
_ZIP_ENTRY = rb"(?=PK\x03\x04).*PK\x03\x04.{26}"
_OPEN_DOCUMENT = _ZIP + rb".{26}mimetype.{0,64}application/vnd\.oasis\.opendocument"
_MAIL_HEADER = rb"(?i:from|received|return-path|delivered-to|message-id|mime-version|subject):"

# These may hold a PDF near their start, so they are ruled out before junk is skipped.
_OTHER_FORMATS = {
    _ZIP_ENTRY + rb"word/": ("a Word document", _AS_PDF),
    _ZIP_ENTRY + rb"xl/": ("an Excel workbook", _AS_PDF),
    _ZIP_ENTRY + rb"ppt/": ("a PowerPoint presentation", _AS_PDF),
    _ZIP_ENTRY + rb"(Documents/1/|FixedDoc)": ("an XPS document", _AS_PDF),
    _ZIP_ENTRY + rb"\[Content_Types]": ("a Microsoft Office document", _AS_PDF),
    _ZIP_ENTRY + rb"Index/Document\.iwa": ("a Pages, Numbers or Keynote document", _AS_PDF),
    _OPEN_DOCUMENT: ("an OpenDocument file", _AS_PDF),
    _ZIP + rb".{26}mimetype.{0,64}application/epub": ("an EPUB book", _AS_PDF),
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": ("a ZIP archive", _UNPACK),
    rb"\xd0\xcf\x11\xe0": ("an older Word, Excel, PowerPoint or Outlook file", _AS_PDF),
    rb"\{\\rtf": ("an RTF document", _AS_PDF),
    rb"\x04?%!|\xc5\xd0\xd3\xc6": ("a PostScript file", "convert it to PDF"),
    rb"AT&TFORM": ("a DjVu document", "convert it to PDF"),
    rb".{60}BOOKMOBI": ("a Kindle book", "convert it to PDF"),
    rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd": ("a compressed file", _UNPACK),
    rb"Rar!\x1a|7z\xbc\xaf|.{257}ustar": ("an archive", _UNPACK),
    rb"(From [^\n]*\n)?([\w-]+:[^\n]*\n|[ \t][^\n]*\n)*?" + _MAIL_HEADER: (
        "an e-mail",
        "send its attachments, or print it to PDF",
    ),
    rb"8BPS": ("a Photoshop image", _AS_PNG),
    rb"\xff\x0a|\0\0\0\x0cJXL ": ("a JPEG XL image", _AS_PNG),
    rb"II\*\0....CR|....ftypcrx |FUJIFILMCCD|IIRO|IIU\0": ("a camera's raw image", _AS_PNG),
    rb"P[1-6]\s+(#|\d+\s+\d)": ("a Netpbm image", _AS_PNG),
    rb".{128}DICM": ("a DICOM image", _AS_PNG),
    rb"ID3[\x02-\x04]|OggS|fLaC|RIFF....WAVE|....ftypM4A": ("a sound recording", _NO_PAGES),
    rb"....(ftyp|moov)|\x1a\x45\xdf\xa3|RIFF....AVI |\0\0\x01\xba": ("a video", _NO_PAGES),
    rb"\x7fELF|MZ.\0|\xcf\xfa\xed\xfe": ("a program", _NO_PAGES),
}


def sniff(head: bytes) -> str:
    """Returns the media type of a file that starts with `head`."""
    head = head[:SNIFF_BYTES]
    if not head:
        raise EmptyFile("the file is empty")
    for signature, media_type in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return media_type
    if brand_type := _type_by_brand(head):
        return brand_type
    for signature, (kind, remedy) in _OTHER_FORMATS.items():
        if re.match(signature, head, re.DOTALL):
            raise UnsupportedType(f"this is {kind}; {remedy}")
    if pdf_start(head) is not None:
        return PDF
    raise UnsupportedType(_describe_unknown(head))


def pdf_start(head: bytes) -> int | None:
    """Where the PDF begins, after whatever a web server or a printer driver put before it."""
    # The line after the header tells a PDF from a text that only mentions one.
    header = re.search(rb"\A%PDF-|%PDF-\d\.\d\s*(%|\d+\s+\d+\s+obj)", head[:SNIFF_BYTES])
    return header.start() if header else None


def _type_by_brand(head: bytes) -> str | None:
    """HEIC and AVIF share their container with video; the brands tell them apart."""
    if head[4:8] != b"ftyp":
        return None
    brands = {head[at : at + 4] for at in range(8, min(int.from_bytes(head[:4]), len(head)), 4)}
    if brands & {b"avif", b"avis"}:
        return "image/avif"
    if brands & {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}:
        return "image/heic"
    return None


def _describe_unknown(head: bytes) -> str:
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = head.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").lstrip().lower()
    if re.search(r"[\x00-\x08\x0e-\x19]", text):
        return f"this file's type is unknown; the supported ones are {_SUPPORTED}"
    if text.startswith("<"):
        if re.search(r"<(!doctype html|html|head|body)\b", text):
            return "this is a web page (HTML), perhaps a failed download; print it to PDF"
        if "<svg" in text:
            return "this is an SVG drawing; export it as PDF or PNG"
        return "this is an XML or HTML file; print it to PDF"
    if text.startswith(("jvberi0", "ivborw0kggo", "/9j/", "data:")):
        return "this is a file encoded as base64; send the file's own bytes"
    return f"this is a text file, which needs no OCR; the supported types are {_SUPPORTED}"
