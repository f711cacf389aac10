"""A PDF page that shows one plain picture and nothing else, drawn without PDFium's renderer.

That renderer decodes a JPEG at full size and scales it slowly. In any doubt, it is used.
"""

import contextlib
import ctypes
import io
import math
import re
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.images import jpeg
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pdf.content import Picture
from pagemill_worker.decoding.pixels import Pixels

StreamHeads = Callable[[bytes], list[bytes]]
"""Finds a stream's data in the file, and returns what stands before it at each place."""

_HEAD = re.compile(rb"\d\s+obj\s*(<<(?:(?!endobj).)*>>)\s*stream\r?\n\Z", re.DOTALL)
# A name with # in it could spell any of the others.
_MASKED = re.compile(rb"/(Mask|SMask|SMaskInData|OC|ImageMask(?!\s+false))\b|#")
_RECOLOURED = re.compile(rb"/(DecodeParms|DP|Decode(?!\s*\[(\s*0\s+1)+\s*\]))\b")
_PLAIN_SPACES = (
    raw.FPDF_COLORSPACE_DEVICEGRAY,
    raw.FPDF_COLORSPACE_DEVICERGB,
    raw.FPDF_COLORSPACE_ICCBASED,
)
_CHANNELS = {raw.FPDFBitmap_Gray: 1, raw.FPDFBitmap_BGR: 3}
_MOST_PIXELS = 40_000_000  # to be unpacked and copied, which takes more memory than rendering
_ROTATIONS = {(1, 0, 0, -1): 0, (0, 1, 1, 0): 90, (-1, 0, 0, 1): 180, (0, -1, -1, 0): 270}
_SLACK = 1e-4  # of the page's side: a fraction of a pixel


def draw(page: Any, picture: Picture, size: Size, stream_heads: StreamHeads) -> Pixels | None:
    """The whole page, whose only picture is given, or None if PDFium must draw it."""
    left, top, right, bottom = (round(n) for n in np.multiply(picture.bbox, size * 2))
    on_page = 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]
    rotation = _rotation(picture.matrix)
    if not on_page or rotation is None or not _shows_only(page, picture):
        return None
    placed = (right - left, bottom - top)
    wanted = geometry.turn_size(placed, rotation)
    if (decoded := _decode(page, picture, wanted, stream_heads)) is None:
        return None
    drawn = pixels.turn(pixels.grey_if_colourless(pixels.resize(decoded, wanted)), rotation)
    if placed == size:
        return drawn
    margins = (top, size[1] - bottom, left, size[0] - right)
    return cv2.copyMakeBorder(drawn, *margins, cv2.BORDER_CONSTANT, value=(255, 255, 255))


def _rotation(matrix: Any) -> int | None:
    """The picture's clockwise turn on the page; None if it is skewed or mirrored."""
    a, b, c, d = (0 if abs(n) < _SLACK else 1 if n > 0 else -1 for n in matrix.get()[:4])
    return _ROTATIONS.get((a, b, c, d))


def _shows_only(page: Any, picture: Picture) -> bool:
    """Whether the picture is painted whole and opaque, with at most an OCR program's text."""
    if (
        raw.FPDFPage_GetAnnotCount(page)
        or raw.FPDFPageObj_HasTransparency(picture.handle)
        or raw.FPDFPageObj_CountMarks(picture.handle)  # it may be in a hidden layer
        or raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(picture.handle)) > 0
    ):
        return False
    items = (raw.FPDFPage_GetObject(page.raw, n) for n in range(raw.FPDFPage_CountObjects(page)))
    return all(
        raw.FPDFPageObj_GetType(item) == raw.FPDF_PAGEOBJ_IMAGE
        or raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        for item in items
    )


def _decode(page: Any, picture: Picture, wanted: Size, stream_heads: StreamHeads) -> Pixels | None:
    image = pdfium.PdfImage(picture.handle, page=page, pdf=page.pdf)
    data = bytes(image.get_data())
    # PDFium has no call that tells of a picture's mask or its Decode array.
    heads = [_HEAD.search(head) for head in stream_heads(data)]
    entries = [head[1] for head in heads if head]
    if not heads or len(entries) < len(heads) or any(map(_MASKED.search, entries)):
        return None
    filters = image.get_filters()
    if "JPXDecode" in filters:
        return None  # PDFium's renderer does decode these at reduced size
    if filters != ["DCTDecode"]:
        return _decode_with_pdfium(picture) if math.prod(picture.size) <= _MOST_PIXELS else None
    if any(map(_RECOLOURED.search, entries)):
        return None
    with contextlib.suppress(OSError, pdfium.PdfiumError):
        header, declared = Image.open(io.BytesIO(data), formats=["JPEG"]), image.get_metadata()
        if (
            jpeg.is_ordinary(header)
            and header.size == picture.size
            and declared.colorspace in _PLAIN_SPACES
            and declared.bits_per_pixel == 8 * len(header.mode)
        ):
            return jpeg.decode(data, max(np.divide(wanted, picture.size)))
    return None


def _decode_with_pdfium(picture: Picture) -> Pixels | None:
    """It applies the colour space and the Decode array, but no mask."""
    if not (handle := raw.FPDFImageObj_GetBitmap(picture.handle)):
        return None
    try:
        channels = _CHANNELS.get(raw.FPDFBitmap_GetFormat(handle))
        width, height = raw.FPDFBitmap_GetWidth(handle), raw.FPDFBitmap_GetHeight(handle)
        if not channels or (width, height) != picture.size:
            return None
        start = ctypes.cast(raw.FPDFBitmap_GetBuffer(handle), ctypes.POINTER(ctypes.c_ubyte))
        rows = np.ctypeslib.as_array(start, (height, raw.FPDFBitmap_GetStride(handle)))
        packed = rows[:, : width * channels].copy()
        return packed if channels == 1 else packed.reshape(height, width, channels)
    finally:
        raw.FPDFBitmap_Destroy(handle)
