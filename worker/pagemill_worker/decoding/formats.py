"""The types of input, and what opens each.

A new type takes a line here, and its first bytes in `pagemill_core/storage/file_types.py`, by which
the API knows it without decoding it.
"""

from collections.abc import Callable
from functools import partial

from pagemill_core.storage.file_types import PDF, TIFF
from pagemill_worker.decoding.images.image_file import ImageFile
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.pdf.pdf_file import PdfFile

File = PdfFile | ImageFile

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
}
"""By media type. Each takes the document, and the most megapixels that a picture may have."""
