"""What a PDF page is made of: its pictures, its words and the values in its form fields."""

import contextlib
import ctypes
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill_core.document.boxes import Box
from pagemill_core.errors import RenderFailed
from pagemill_worker.decoding.geometry import box_size
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pdf import covers, spelling
from pagemill_worker.decoding.pdf.form_fields import field_texts

_INVISIBLE_MODES = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
# PDFium marks a hyphen at the end of a line with one of these, and puts no line break after it.
_HYPHENS = "\x02\ufffe"
_WORD = re.compile(rf"[^\s{_HYPHENS}]+[{_HYPHENS}]?")


@dataclass(frozen=True, slots=True)
class Picture:
    handle: Any
    size: Size
    bbox: Box
    matrix: Any
    """From the unit square, in which the picture's first row is at y = 1, to the page."""


@dataclass(slots=True)
class PdfWord:
    text: str
    bbox: Box
    rotation: int = 0
    """The clockwise turn of the page that would make this word upright."""
    painted: bool = True
    """Not invisible or under a picture, as OCR programs store their guess, nor painted over."""
    mapped: bool = True
    """The font says which characters its glyphs stand for."""
    joined: bool = False
    """No space parts it from the word before."""
    text_object: int = 0
    """The address of the object that holds it."""


@dataclass(frozen=True, slots=True)
class _Style:
    rotation: int
    invisible: bool
    foreign_font: int | None
    later_pictures: list[Box]


class PageContent:
    """Boxes are fractions of the page as it is drawn."""

    def __init__(self, page: Any) -> None:
        self._page = page
        self._page_rotation = page.get_rotation()
        self._to_fractions = _fraction_matrix(page)
        self.pictures: list[Picture] = []
        self._paths: list[covers.Path] = []
        # For each text object, the pictures and the paths that are drawn earlier.
        self._before: dict[int, tuple[int, int]] = {}
        count = raw.FPDFPage_CountObjects(page)
        objects = (raw.FPDFPage_GetObject(page.raw, index) for index in range(count))
        self._walk(objects, self._to_fractions)

    @property
    def is_mostly_pictures(self) -> bool:
        return sum(math.prod(box_size(picture.bbox, (1, 1))) for picture in self.pictures) > 0.4

    def check_pictures_decode(self) -> None:
        """PDFium leaves out a picture that it cannot decode, which makes a scan a blank page."""
        for picture in self.pictures:
            if not (bitmap := raw.FPDFImageObj_GetBitmap(picture.handle)):
                raise RenderFailed("the picture on this page is damaged; export the PDF anew")
            raw.FPDFBitmap_Destroy(bitmap)

    def words(self) -> list[PdfWord]:
        """In the order of the file. Raises RenderFailed if a font is missing to draw some."""
        with contextlib.closing(self._page.get_textpage()) as text_page:
            words = list(self._text_words(text_page))
        if self._paths:
            paths_before = {address: paths for address, (_, paths) in self._before.items()}
            places = [covers.Lettering(w.bbox, w.rotation % 180 == 0, w.text_object) for w in words]
            for index in covers.covered(places, paths_before, self._paths, self._page.get_size()):
                words[index].painted = False
        for text, box in field_texts(self._page):
            words.append(PdfWord(text, self._fractions(box, box), -self._page_rotation % 360))
        return words

    def _walk(self, objects: Iterator[Any], matrix: Any, *, is_opaque: bool = True) -> None:
        for item in objects:
            kind = raw.FPDFPageObj_GetType(item)
            if kind == raw.FPDF_PAGEOBJ_TEXT and (self.pictures or self._paths):
                self._before[_address(item)] = len(self.pictures), len(self._paths)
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

    def _text_words(self, text_page: Any) -> Iterator[PdfWord]:
        # A call into PDFium costs microseconds, so each word is asked only for its two ends.
        handle, text = text_page.raw, _characters(text_page)
        rect = raw.FS_RECTF()
        styles: dict[int, _Style] = {}
        drawable: set[tuple[int, str]] = set()

        def char_box(index: int, offset: int = 0) -> Box:
            raw.FPDFText_GetLooseCharBox(handle, offset + index, rect)
            return rect.left, rect.bottom, rect.right, rect.top

        for match in _WORD.finditer(text):
            start, end = match.span()
            if not (item := raw.FPDFText_GetTextObject(handle, start)):
                continue
            if (address := _address(item)) not in styles:
                styles[address] = self._style(handle, start, item)
            style = styles[address]
            is_level = (style.rotation + self._page_rotation) % 360 == 0
            mapped = not raw.FPDFText_HasUnicodeMapError(handle, start)
            first, last = char_box(start), char_box(end - 1)
            if _in_one_run(first, last, end - start):
                pieces = [(start, end, first, last)]
            else:
                pieces = [(at, at + 1, box := char_box(at), box) for at in range(start, end)]
            for begin, stop, first, last in pieces:
                bbox = self._fractions(first, last)
                painted = not style.invisible and not _is_under(bbox, style.later_pictures)
                if painted and style.foreign_font and not text[begin:stop].isascii():
                    _check_glyphs(handle, text, range(begin, stop), style.foreign_font, drawable)
                word = text[begin:stop]
                word = word[:-1] + "-" if word[-1] in _HYPHENS else word
                if is_level and spelling.MAY_DIFFER.search(word):
                    word = spelling.as_printed(word, partial(char_box, offset=begin))
                joined = begin > start
                yield PdfWord(word, bbox, style.rotation, painted, mapped, joined, address)

    def _fractions(self, first: Box, last: Box) -> Box:
        m = self._to_fractions
        # This runs for every word, and a comparison is several times quicker than min or max.
        left = first[0] if first[0] < last[0] else last[0]
        bottom = first[1] if first[1] < last[1] else last[1]
        right = first[2] if first[2] > last[2] else last[2]
        top = first[3] if first[3] > last[3] else last[3]
        x0, x1 = m.a * left + m.c * top + m.e, m.a * right + m.c * bottom + m.e
        y0, y1 = m.b * left + m.d * top + m.f, m.b * right + m.d * bottom + m.f
        x0, x1 = (x0, x1) if x0 < x1 else (x1, x0)
        return (x0, y0, x1, y1) if y0 < y1 else (x0, y1, x1, y0)

    def _style(self, text_page: Any, index: int, item: Any) -> _Style:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(text_page, index, matrix)
        anticlockwise = math.degrees(math.atan2(matrix.b, matrix.a))
        if raw.FPDFText_GetFontSize(text_page, index) < 0:
            anticlockwise += 180
        mode = raw.FPDFTextObj_GetTextRenderMode(item)
        unused, alpha = ctypes.c_uint(), ctypes.c_uint(255)
        if mode == raw.FPDF_TEXTRENDERMODE_FILL:
            raw.FPDFPageObj_GetFillColor(item, unused, unused, unused, alpha)
        font = raw.FPDFTextObj_GetFont(item)
        pictures_before, _ = self._before.get(_address(item), (0, 0))
        return _Style(
            (round(anticlockwise / 90) * 90 - self._page_rotation) % 360,
            mode in _INVISIBLE_MODES or alpha.value < 8,
            _address(font) if font and not raw.FPDFFont_GetIsEmbedded(font) else None,
            [picture.bbox for picture in self.pictures[pictures_before:]],
        )


def _address(pointer: Any) -> int:
    return ctypes.addressof(pointer.contents)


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


def _characters(text_page: Any) -> str:
    """One character for each of PDFium's indexes."""
    count = text_page.count_chars()
    if len(text := text_page.get_text_range(errors="replace") if count else "") == count:
        return str(text)
    codes = (raw.FPDFText_GetUnicode(text_page.raw, index) for index in range(count))
    return "".join(chr(code) if 0 < code <= 0x10FFFF else "\ufffd" for code in codes)


def _in_one_run(first: Box, last: Box, characters: int) -> bool:
    """Whether a word's ends lie on one line, and no further apart than its letters explain."""
    width, height = first[2] - first[0], first[3] - first[1]
    across, down = abs(last[0] - first[0]), abs(last[1] - first[1])
    size = max(width, height)
    return min(across, down) < size and max(across, down) <= 1.2 * size * characters


def _is_under(box: Box, pictures: list[Box]) -> bool:
    if not pictures:
        return False
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return any(left < x < right and top < y < bottom for left, top, right, bottom in pictures)


def _check_glyphs(
    text_page: Any, text: str, indexes: range, font: int, drawable: set[tuple[int, str]]
) -> None:
    """A letter that no installed font holds is drawn as nothing, and has all but no height."""
    for index in indexes:
        if text[index].isalpha() and (font, text[index]) not in drawable:
            left, right, bottom, top = (ctypes.c_double() for _ in range(4))
            raw.FPDFText_GetCharBox(text_page, index, left, right, bottom, top)
            short, long = sorted((right.value - left.value, top.value - bottom.value))
            if short <= long / 200:
                raise RenderFailed(
                    "the page's text needs a font that is neither in the PDF nor on the server; "
                    "embed the fonts, or install one there (fonts-noto-cjk for Chinese, Japanese "
                    "and Korean)"
                )
            drawable.add((font, text[index]))
