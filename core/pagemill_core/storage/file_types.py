"""Tells a file's type from its first bytes, and decodes nothing. Only text goes by its name too.

The worker's `decoding/formats.py` says what opens each type.
"""

import codecs
import re
from pathlib import PurePosixPath

from pagemill_core.errors import EmptyFile, UnsupportedType

SNIFF_BYTES = 8192
"""How much of a file's start `sniff` wants."""

PDF = "application/pdf"
TIFF = "image/tiff"
ZIP = "application/zip"
"""An archive, or an Office document. Only its list of files, at its end, tells which."""
COMPOUND_FILE = "application/x-ole-storage"
"""An older Office document, or an encrypted one."""
RTF = "application/rtf"
MAIL = "message/rfc822"
HTML, MARKDOWN, CSV, TEXT = "text/html", "text/markdown", "text/csv", "text/plain"

# Programs export HTML and CSV as .doc and .xls, and Office opens them.
_TEXTS = {HTML: "html htm xhtml", MARKDOWN: "md markdown", CSV: "csv tsv xls", MAIL: "eml mbox mht"}
_TEXT_TYPES = {f".{suffix}": kind for kind, each in _TEXTS.items() for suffix in each.split()}
_NEVER_TEXT = re.compile(
    r"\.(pdf|png|jpe?g|tiff?|jp[2x]|j2k|webp|hei[cf]|avif|bmp|gif"
    r"|(doc|xls|ppt)[xm]|ppt|od[tsp]|epub|zip)"
)

_SUPPORTED = "PDF, images, Office and OpenDocument files, RTF, EPUB, HTML, text, e-mail and ZIP"
_AS_PDF = "export it as PDF"
_AS_PNG = "export it as PNG or JPEG"
_UNPACK = "unpack it, or pack it as ZIP"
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
    rb"\xd0\xcf\x11\xe0": COMPOUND_FILE,
    rb"\{\\rtf": RTF,
}

_ZIP = rb"PK(\x03\x04|\x05\x06|\x07\x08)"
_ZIP_ENTRY = rb"(?=PK\x03\x04)(.*PK\x03\x04|....).{26}"
# A memo may open with "From:" and "Subject:" too.
_MAIL = (
    rb"(From [^\n]*\n)?([\w-]+:[^\n]*\n|[ \t][^\n]*\n)*?"
    rb"(?i:(received|return-path|delivered-to|message-id|mime-version):|from:[^\n]*@)"
)

# These may hold a PDF near their start, so they are ruled out before junk is skipped.
_OTHER_FORMATS = {
    _ZIP_ENTRY + rb"(Documents/1/|FixedDoc)": ("an XPS document", _AS_PDF),
    _ZIP_ENTRY + rb"Index/Document\.iwa": ("a Pages, Numbers or Keynote document", _AS_PDF),
    rb"\x04?%!|\xc5\xd0\xd3\xc6": ("a PostScript file", "convert it to PDF"),
    rb"AT&TFORM": ("a DjVu document", "convert it to PDF"),
    rb".{60}BOOKMOBI": ("a Kindle book", "convert it to PDF"),
    rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd": ("a compressed file", _UNPACK),
    rb"Rar!\x1a|7z\xbc\xaf|.{257}ustar": ("an archive", _UNPACK),
    rb"8BPS": ("a Photoshop image", _AS_PNG),
    rb"\xff\x0a|\0\0\0\x0cJXL ": ("a JPEG XL image", _AS_PNG),
    rb"II\*\0....CR|....ftypcrx |FUJIFILMCCD|IIRO|IIU\0": ("a camera's raw image", _AS_PNG),
    rb"P[1-6]\s+(#|\d+\s+\d)": ("a Netpbm image", _AS_PNG),
    rb".{128}DICM": ("a DICOM image", _AS_PNG),
    rb"ID3[\x02-\x04]|OggS|fLaC|RIFF....WAVE|....ftypM4A": ("a sound recording", _NO_PAGES),
    rb"....(ftyp|moov)|\x1a\x45\xdf\xa3|RIFF....AVI |\0\0\x01\xba": ("a video", _NO_PAGES),
    rb"\x7fELF|MZ.\0|\xcf\xfa\xed\xfe": ("a program", _NO_PAGES),
}


def has_page_images(media_type: str) -> bool:
    return media_type == PDF or media_type.startswith("image/")


def is_named_like_a_document(name: str) -> bool:
    suffix = _suffix(name)
    return suffix in {*_TEXT_TYPES, ".txt", ".doc", ".rtf"} or bool(_NEVER_TEXT.fullmatch(suffix))


def sniff(head: bytes, name: str | None = None) -> str:
    """Returns the media type of a file that starts with `head`."""
    head, suffix = head[:SNIFF_BYTES], _suffix(name or "")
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
    if re.match(_ZIP, head):
        return ZIP
    if re.match(_MAIL, head) and _TEXT_TYPES.get(suffix, MAIL) == MAIL:
        return MAIL
    if pdf_start(head) is not None:
        return PDF
    return _type_of_text(head, suffix)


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


def _suffix(name: str) -> str:
    return PurePosixPath(name.strip()).suffix.lower()


def _type_of_text(head: bytes, suffix: str) -> str:
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = head.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").lstrip().lower()
    if re.search(r"[\x00-\x06\x0e-\x19]", text):
        raise UnsupportedType(f"this file's type is unknown; the supported ones are {_SUPPORTED}")
    if text.startswith(("jvberi0", "ivborw0kggo", "/9j/", "uesdb")) or re.match(
        r"data:[\w/.+-]*;base64,", text
    ):
        raise UnsupportedType("this is a file encoded as base64; send the file's own bytes")
    is_markup = text.startswith("<") and suffix not in (".md", ".markdown")
    is_html = is_markup and re.search(r"<(!doctype html|html|head|body|div|p|h1|table)[\s>]", text)
    if _NEVER_TEXT.fullmatch(suffix):
        kind = "a web page (HTML)" if is_html else "a text file"
        raise UnsupportedType(
            f"this is {kind}, though it is named {suffix}, and perhaps a failed download; "
            "if it is what you meant to send, rename it"
        )
    if is_markup and re.search(r"<(office:document|w:worddocument|pkg:package|workbook)\s", text):
        raise UnsupportedType("this is an Office document as flat XML; save it in the usual format")
    if is_html:
        return HTML
    if is_markup and "<svg" in text:
        raise UnsupportedType("this is an SVG drawing; export it as PDF or PNG")
    return _TEXT_TYPES.get(suffix, TEXT)
