"""The types of input, and what opens each.

A new type takes a line here, and its first bytes in `pagemill_core/storage/file_types.py`, by which
the API knows it without decoding it.
"""

from collections.abc import Callable
from functools import partial

from pagemill_core.storage import file_types
from pagemill_core.storage.file_types import PDF, TIFF
from pagemill_worker.decoding.images.image_file import ImageFile
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.native.archives import open_zip
from pagemill_worker.decoding.native.file import NativeFile
from pagemill_worker.decoding.native.html import open_html
from pagemill_worker.decoding.native.mail import open_mail
from pagemill_worker.decoding.native.office import open_compound_file, open_rtf
from pagemill_worker.decoding.native.texts import open_csv, open_markdown, open_text
from pagemill_worker.decoding.pdf.pdf_file import PdfFile

File = PdfFile | ImageFile | NativeFile


def _native(open_file: Callable[[Document], NativeFile]) -> Callable[[Document, float], File]:
    return lambda document, _: open_file(document)


# Left to choose, Pillow would also try EPS, which runs Ghostscript, and many little-used decoders.
OPENERS: dict[str, Callable[[Document, float], File]] = {
    PDF: PdfFile,
    TIFF: partial(ImageFile, decoders=["TIFF"]),
    "image/png": partial(ImageFile, decoders=["PNG"]),
    "image/jpeg": partial(ImageFile, decoders=["JPEG"]),
    "image/jp2": partial(ImageFile, decoders=["JPEG2000"]),
    "image/webp": partial(ImageFile, decoders=["WEBP"]),
    "image/heic": partial(ImageFile, decoders=["AVIF", "HEIF"]),  # A generic brand may be either.
    "image/avif": partial(ImageFile, decoders=["AVIF", "HEIF"]),
    "image/bmp": partial(ImageFile, decoders=["BMP"]),
    "image/gif": partial(ImageFile, decoders=["GIF"]),
    file_types.ZIP: _native(open_zip),
    file_types.COMPOUND_FILE: _native(open_compound_file),
    file_types.RTF: _native(open_rtf),
    file_types.MAIL: _native(open_mail),
    file_types.HTML: _native(open_html),
    file_types.MARKDOWN: _native(open_markdown),
    file_types.CSV: _native(open_csv),
    file_types.TEXT: _native(open_text),
}
"""By media type. Each takes the document, and the most megapixels that a picture may have."""
