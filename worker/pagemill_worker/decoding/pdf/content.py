"""What a PDF page is made of: its pictures, paths, words and links, and its form fields."""

import contextlib
import ctypes
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import Link
from pagemill_core.errors import RenderFailed
from pagemill_worker.decoding.geometry import box_size
from pagemill_worker.decoding.interface import Comment, Size
from pagemill_worker.decoding.pdf import covers
from pagemill_worker.decoding.pdf.annotations import comments_on
from pagemill_worker.decoding.pdf.form_fields import field_texts
from pagemill_worker.decoding.pdf.links import web_links
from pagemill_worker.decoding.pdf.words import (
    INVISIBLE_MODES,
    PdfWord,
    Setting,
    address_of,
    page_words,
)


@dataclass(frozen=True, slots=True)
class Picture:
    handle: Any
    size: Size
    bbox: Box
    matrix: Any
    """From the unit square, in which the picture's first row is at y = 1, to the page."""


class _Text(NamedTuple):
    """A text object, with the number of pictures and of paths that are drawn earlier."""

    handle: Any
    matrix: Any
    pictures_before: int
    paths_before: int


class PageContent:
    """Boxes are fractions of the page as it is drawn."""

    def __init__(self, page: Any) -> None:
        self._page = page
        self._page_rotation = page.get_rotation()
        self._to_fractions = _fraction_matrix(page)
        self.pictures: list[Picture] = []
        self._paths: list[covers.Path] = []
        self._texts: dict[int, _Text] = {}
        count = raw.FPDFPage_CountObjects(page)
        objects = (raw.FPDFPage_GetObject(page.raw, index) for index in range(count))
        self._walk(objects, self._to_fractions)

    @property
    def is_mostly_pictures(self) -> bool:
        return sum(math.prod(box_size(picture.bbox, (1, 1))) for picture in self.pictures) > 0.4

    @property
    def may_show_words(self) -> bool:
        """False for a scan whose only text is an OCR program's, which is invisible."""
        modes = (raw.FPDFTextObj_GetTextRenderMode(text.handle) for text in self._texts.values())
        return bool(self._page.formenv) or any(mode not in INVISIBLE_MODES for mode in modes)

    def check_pictures_decode(self) -> None:
        """PDFium leaves out a picture that it cannot decode, which makes a scan a blank page."""
        for picture in self.pictures:
            if not (bitmap := raw.FPDFImageObj_GetBitmap(picture.handle)):
                raise RenderFailed("the picture on this page is damaged; export the PDF anew")
            raw.FPDFBitmap_Destroy(bitmap)

    def words(self) -> list[PdfWord]:
        """In the order of the file. Raises RenderFailed if a font is missing to draw some."""
        with contextlib.closing(self._page.get_textpage()) as text_page:
            words = page_words(text_page, self._to_fractions, self._page_rotation, self._setting)
        if self._paths:
            paths_before = {address: text.paths_before for address, text in self._texts.items()}
            places = [
                covers.Lettering(w.extent, w.rotation % 180 == 0, w.text_object) for w in words
            ]
            for index in covers.covered(places, paths_before, self._paths, self._page.get_size()):
                words[index].painted = False
        for text, *boxes in field_texts(self._page):
            bbox, extent = (self._to_fractions.on_rect(*box) for box in boxes)
            words.append(PdfWord(text, bbox, extent, rotation=-self._page_rotation % 360))
        return words

    def links(self) -> list[tuple[Box, Link]]:
        return [(self._to_fractions.on_rect(*box), link) for box, link in web_links(self._page)]

    def comments(self) -> tuple[Comment, ...]:
        on_page = self._to_fractions.on_rect
        return tuple(replace(each, bbox=on_page(*each.bbox)) for each in comments_on(self._page))

    def path_boxes(self) -> Iterator[Box]:
        sides = [ctypes.c_float() for _ in range(4)]
        for handle, matrix in self._paths:
            if raw.FPDFPageObj_GetBounds(handle, *sides):
                yield matrix.on_rect(*(side.value for side in sides))

    @contextlib.contextmanager
    def without_text(self) -> Iterator[None]:
        """Meanwhile, a drawing of the page shows all else."""
        for text in self._texts.values():
            raw.FPDFPageObj_SetIsActive(text.handle, False)
        try:
            yield
        finally:
            for text in self._texts.values():
                raw.FPDFPageObj_SetIsActive(text.handle, True)

    def _setting(self, address: int) -> Setting:
        if not (text := self._texts.get(address)):
            return Setting(self._to_fractions, [])
        return Setting(text.matrix, [each.bbox for each in self.pictures[text.pictures_before :]])

    def _walk(self, objects: Iterator[Any], matrix: Any, *, is_opaque: bool = True) -> None:
        for item in objects:
            kind = raw.FPDFPageObj_GetType(item)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                before = len(self.pictures), len(self._paths)
                self._texts[address_of(item)] = _Text(item, matrix, *before)
            elif kind == raw.FPDF_PAGEOBJ_PATH and is_opaque:
                self._paths.append(covers.Path(item, matrix))
            elif kind in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM):
                own = raw.FS_MATRIX()
                raw.FPDFPageObj_GetMatrix(item, own)
                placed = pdfium.PdfMatrix.from_raw(own).multiply(matrix)
                if kind == raw.FPDF_PAGEOBJ_FORM:
                    indexes = range(raw.FPDFFormObj_CountObjects(item))
                    parts = (raw.FPDFFormObj_GetObject(item, n) for n in indexes)
                    shows_through = raw.FPDFPageObj_HasTransparency(item)
                    self._walk(parts, placed, is_opaque=is_opaque and not shows_through)
                else:
                    width, height = ctypes.c_uint(), ctypes.c_uint()
                    raw.FPDFImageObj_GetImagePixelSize(item, width, height)
                    size, bbox = (width.value, height.value), placed.on_rect(0, 0, 1, 1)
                    self.pictures.append(Picture(item, size, bbox, placed))


def _fraction_matrix(page: Any) -> Any:
    """From the page's own coordinates to fractions, through /Rotate and the CropBox."""
    corners = []
    for corner in ((0, 0), (1, 0), (0, 1)):
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDF_DeviceToPage(page, 0, 0, 1, 1, 0, *corner, x, y)
        corners.append((x.value, y.value))
    (e, f), across, down = corners
    a, b, c, d = across[0] - e, across[1] - f, down[0] - e, down[1] - f
    inverse = (d, -b, -c, a, c * f - d * e, b * e - a * f)
    return pdfium.PdfMatrix(*(entry / (a * d - b * c) for entry in inverse))
