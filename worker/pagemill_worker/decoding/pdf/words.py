"""The words of a PDF page, each with its place and its type."""

import ctypes
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from pagemill_core.document.boxes import Box, around, holds, middle
from pagemill_core.document.spans import Link
from pagemill_core.errors import RenderFailed
from pagemill_worker.decoding.pdf import spelling
from pagemill_worker.decoding.pdf.typefaces import Typeface, typeface_of
from pagemill_worker.layout.text_patterns import is_wide

DESCENT = 0.2
"""The part of a word's box, which is one em high, that lies below the baseline."""

INVISIBLE_MODES = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_MOST_SLANT = 4  # degrees
# PDFium marks a hyphen at the end of a line with one of these, and puts no line break after it.
_HYPHENS = "\x02\ufffe"
_WORD = re.compile(rf"[^ \t\r\n\xa0\u2000-\u200a\u202f\u3000{_HYPHENS}]+[{_HYPHENS}]?|[{_HYPHENS}]")
# From Hebrew to Myanmar, and Khmer. PDFium's order and spaces cannot be trusted in these scripts.
_SHAPED = re.compile("[\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")


@dataclass(slots=True)
class PdfWord:
    """Or a part of one, as far as it is set alike. In a shaped script, one glyph."""

    text: str
    bbox: Box
    extent: Box
    """All that its glyphs may reach."""
    typeface: Typeface = Typeface()  # noqa: RUF009
    rotation: int = 0
    """The clockwise turn of the page that would make this word upright."""
    is_oblique: bool = False
    painted: bool = True
    """Not invisible or under a picture, as OCR programs store their guess, nor painted over."""
    mapped: bool = True
    """The font says which characters its glyphs stand for."""
    joined: bool | None = False
    """No space parts it from the word before. None where only their places can tell."""
    text_object: int = 0
    """The address of the object that holds it."""
    link: Link | None = None
    is_struck: bool = False
    latex: str | None = None
    """Where it stands for a fraction, or an operator with its limits."""


class Setting(NamedTuple):
    """Of a text object."""

    matrix: Any
    """From the coordinates of what holds it to fractions of the page."""
    later_pictures: list[Box]


class _Style(NamedTuple):
    font: int
    size: float
    baseline: float
    """In the page's own coordinates: y for level text, and x for text that runs up or down."""
    angle: int
    """Anticlockwise, in those coordinates."""
    mode: int
    colour: tuple[int, ...]
    clip: Box | None
    later_pictures: list[Box]


class _Piece(NamedTuple):
    start: int
    end: int
    address: int
    style: _Style
    box: Box
    """Left, bottom, right and top, in the page's own coordinates."""
    joined: bool | None


def address_of(pointer: Any) -> int:
    return ctypes.addressof(pointer.contents) if pointer else 0


def page_words(
    text_page: Any, to_fractions: Any, page_rotation: int, setting: Callable[[int], Setting]
) -> list[PdfWord]:
    """In the order of the file. Raises RenderFailed if a font is missing to draw some."""
    return _Reader(text_page, to_fractions, page_rotation, setting).words()


class _Reader:
    def __init__(
        self, page: Any, to_fractions: Any, page_rotation: int, setting: Callable[[int], Setting]
    ) -> None:
        self._handle, self._text = page.raw, _characters(page)
        self._matrix, self._page_rotation, self._setting = to_fractions, page_rotation, setting
        self._styles: dict[int, _Style] = {}
        self._typefaces: dict[int, Typeface] = {}
        self._foreign_fonts: set[int] = set()
        self._drawable: set[tuple[int, str]] = set()
        self._rect, self._own_matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._origin = ctypes.c_double(), ctypes.c_double()
        self._colour = [ctypes.c_uint() for _ in range(4)]

    def words(self) -> list[PdfWord]:
        pieces = [piece for match in _WORD.finditer(self._text) for piece in self._pieces(match)]
        scales = self._size_scales(pieces)
        return [self._word(piece, scales.get(piece.style.font, 1)) for piece in pieces]

    def _pieces(self, match: re.Match[str]) -> Iterator[_Piece]:
        # A call into PDFium costs microseconds, so most words are asked only for their two ends.
        (start, end), word = match.span(), match[0]
        if not (address := self._object_at(start)):
            return
        style, joined = self._styles[address], None if self._text[start - 1] != " " else False
        if not word.isascii() and _SHAPED.search(word):
            yield from self._glyphs(start, end)
            return
        box = self._box(start, end)
        last = self._object_at(end - 1) if end - start > 1 else address
        is_alike = last == address or (word.isalpha() and self._styles.get(last) == style)
        if box and is_alike and not (style.clip and self._is_cut(box, style.clip)):
            yield _Piece(start, end, address, style, box, joined)
            return
        shown = (at for at in range(start, end) if self._object_at(at) and self._shows(at))
        for style, group in groupby(shown, key=lambda at: self._styles[self._object_at(at)]):
            first, *rest = group
            stop = (rest[-1] if rest else first) + 1
            whole = self._box(first, stop)
            for at, until in [(first, stop)] if whole else ((n, n + 1) for n in (first, *rest)):
                box = whole or self._char_box(at)
                yield _Piece(at, until, self._object_at(at), style, box, joined)
                joined = True

    def _glyphs(self, start: int, end: int) -> Iterator[_Piece]:
        """The characters of a ligature share its box."""
        for box, group in groupby(range(start, end), key=self._char_box):
            indexes = list(group)
            if (address := self._object_at(indexes[0])) and self._shows(indexes[0]):
                yield _Piece(indexes[0], indexes[-1] + 1, address, self._styles[address], box, None)

    def _word(self, piece: _Piece, scale: float) -> PdfWord:
        style, text = piece.style, self._text[piece.start : piece.end]
        typeface, quarter = self._typefaces[style.font], round(style.angle / 90) * 90 % 360
        is_oblique = _MOST_SLANT < style.angle % 90 < 90 - _MOST_SLANT
        extent = bbox = self._fractions(piece.box)
        if typeface.has_large_symbols:
            extent = bbox = self._fractions(around(map(self._ink_box, range(*piece[:2]))))
        elif not is_oblique and (em_box := _em_box(piece, text, style.size * scale, quarter)):
            bbox = self._fractions(em_box)
        is_invisible = style.mode in INVISIBLE_MODES or style.colour[-1] < 8
        painted = not is_invisible and not (
            style.later_pictures and any(holds(box, middle(bbox)) for box in style.later_pictures)
        )
        if text[-1] in _HYPHENS and not typeface.has_large_symbols:
            text = text[:-1] + "-"
        if not text.isascii() or "`" in text:
            if painted and style.font in self._foreign_fonts:
                self._check_glyphs(range(piece.start, piece.end), style.font)
            if not quarter and not typeface.monospaced:
                text = spelling.with_accents(text, partial(self._char_box, offset=piece.start))
            text = spelling.as_printed(text)
        if style.mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE:
            typeface = replace(typeface, bold=True)
        rotation = (quarter - self._page_rotation) % 360
        mapped = typeface.maths or not raw.FPDFText_HasUnicodeMapError(self._handle, piece.start)
        facts = is_oblique, painted, mapped, piece.joined, piece.address
        return PdfWord(text, bbox, extent, typeface, rotation, *facts)

    def _size_scales(self, pieces: list[_Piece]) -> dict[int, float]:
        """A Type 3 font, which has no name, may be of any scale. Its letters' widths tell."""
        widths = defaultdict(list)
        for start, end, _, style, (left, bottom, right, top), _ in pieces:
            if not self._typefaces[style.font].name and style.size:
                length = top - bottom if round(style.angle / 90) % 2 else right - left
                widths[style.font].append(length / (end - start) / style.size)
        usual = {font: statistics.median(each) for font, each in widths.items()}
        return {font: 2 * width for font, width in usual.items() if not 0.25 < width < 1.1}

    def _object_at(self, index: int) -> int:
        item = raw.FPDFText_GetTextObject(self._handle, index)
        if (address := address_of(item)) and address not in self._styles:
            self._styles[address] = self._style(index, item, self._setting(address))
        return address

    def _style(self, index: int, item: Any, setting: Setting) -> _Style:
        matrix, (x, y) = self._own_matrix, self._origin
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        raw.FPDFText_GetCharOrigin(self._handle, index, x, y)
        size = raw.FPDFText_GetFontSize(self._handle, index)
        angle = round(math.degrees(math.atan2(matrix.b, matrix.a)) + 180 * (size < 0)) % 360
        # Across the baseline, so that slanted type is no larger.
        scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (
            math.hypot(matrix.a, matrix.b) or 1
        )
        mode, colour = raw.FPDFTextObj_GetTextRenderMode(item), (255,)
        if mode == raw.FPDF_TEXTRENDERMODE_FILL and raw.FPDFPageObj_GetFillColor(
            item, *self._colour
        ):
            colour = tuple([part.value for part in self._colour])  # type: ignore[assignment]
        handle = raw.FPDFTextObj_GetFont(item)
        if (font := address_of(handle)) not in self._typefaces:
            self._typefaces[font] = typeface_of(handle) if font else Typeface()
            if font and not raw.FPDFFont_GetIsEmbedded(handle):
                self._foreign_fonts.add(font)
        baseline = round(x.value if 45 < angle % 180 < 135 else y.value, 1)
        clip = _clip(item, setting.matrix)
        return _Style(font, abs(size) * scale, baseline, angle, mode, colour, clip, setting[1])

    def _char_box(self, index: int, offset: int = 0) -> Box:
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, offset + index, rect)
        return rect.left, rect.bottom, rect.right, rect.top

    def _ink_box(self, index: int) -> Box:
        left, right, bottom, top = (ctypes.c_double() for _ in range(4))
        raw.FPDFText_GetCharBox(self._handle, index, left, right, bottom, top)
        return left.value, bottom.value, right.value, top.value

    def _box(self, start: int, end: int) -> Box | None:
        """None unless the ends lie on one line, and no further apart than the letters explain."""
        first = self._char_box(start)
        if end - start == 1:
            return first
        last = self._char_box(end - 1)
        across, down = abs(last[0] - first[0]), abs(last[1] - first[1])
        size = max(first[2] - first[0], first[3] - first[1])
        is_oblique = (
            self._styles[self._object_at(start)].angle % 90 if min(across, down) >= size else 0
        )
        if (min(across, down) >= size and not is_oblique) or across + down > 1.5 * size * (
            end - start
        ):
            return None
        # This runs for every word, and a comparison is several times quicker than min or max.
        return (
            first[0] if first[0] < last[0] else last[0],
            first[1] if first[1] < last[1] else last[1],
            first[2] if first[2] > last[2] else last[2],
            first[3] if first[3] > last[3] else last[3],
        )

    def _fractions(self, box: Box) -> Box:
        m, (left, bottom, right, top) = self._matrix, box
        x0, x1 = m.a * left + m.c * top + m.e, m.a * right + m.c * bottom + m.e
        y0, y1 = m.b * left + m.d * top + m.f, m.b * right + m.d * bottom + m.f
        x0, x1 = (x0, x1) if x0 < x1 else (x1, x0)
        return (x0, y0, x1, y1) if y0 < y1 else (x0, y1, x1, y0)

    def _is_cut(self, box: Box, clip: Box) -> bool:
        left, top, right, bottom = self._fractions(box)
        return not (holds(clip, (left, top)) and holds(clip, (right, bottom)))

    def _shows(self, index: int) -> bool:
        """A spreadsheet prints all of a cell's text, and clips it at the cell's edge."""
        clip = self._styles[self._object_at(index)].clip
        return not clip or holds(clip, middle(self._fractions(self._ink_box(index))))

    def _check_glyphs(self, indexes: range, font: int) -> None:
        """A letter that no installed font holds is drawn as nothing, and has all but no height."""
        for index in indexes:
            letter = self._text[index]
            if letter.isalpha() and (font, letter) not in self._drawable:
                left, bottom, right, top = self._ink_box(index)
                short, long = sorted((right - left, top - bottom))
                if short <= long / 200:
                    raise RenderFailed(
                        "the page's text needs a font that is neither in the PDF nor on the "
                        "server; embed the fonts, or install one there (fonts-noto-cjk for "
                        "Chinese, Japanese and Korean)"
                    )
                self._drawable.add((font, letter))


def _em_box(piece: _Piece, text: str, size: float, quarter: int) -> Box | None:
    """Fonts differ in the room that they keep above and below. None for vertical writing."""
    left, bottom, right, top = piece.box
    below = DESCENT if quarter in (0, 270) else 1 - DESCENT
    low, high = piece.style.baseline - below * size, piece.style.baseline + (1 - below) * size
    start, end, length = (
        (left, right, top - bottom) if quarter % 180 else (bottom, top, right - left)
    )
    is_column = piece.end - piece.start > 1 and end - start > 1.5 * max(size, length)
    if min(high, end) <= max(low, start) or (is_column and is_wide(text)):
        return None
    return (low, bottom, high, top) if quarter % 180 else (left, low, right, high)


def _clip(item: Any, matrix: Any) -> Box | None:
    """PDFium keeps no clipping rectangle that holds the whole object."""
    clip, sides = raw.FPDFPageObj_GetClipPath(item), []
    for path in range(raw.FPDFClipPath_CountPaths(clip)):
        if 4 <= (count := raw.FPDFClipPath_CountPathSegments(clip, path)) <= 6:
            x, y, corners = ctypes.c_float(), ctypes.c_float(), []
            for index in range(count):
                raw.FPDFPathSegment_GetPoint(
                    raw.FPDFClipPath_GetPathSegment(clip, path, index), x, y
                )
                corners.append((x.value, y.value) * 2)
            sides.append(matrix.on_rect(*around(corners)))
    if not sides:
        return None
    lefts, tops, rights, bottoms = zip(*sides, strict=True)
    return max(lefts), max(tops), min(rights), min(bottoms)


def _characters(text_page: Any) -> str:
    """One character for each of PDFium's indexes."""
    count = text_page.count_chars()
    if len(text := text_page.get_text_range(errors="replace") if count else "") == count:
        return str(text)
    codes = (raw.FPDFText_GetUnicode(text_page.raw, index) for index in range(count))
    return "".join(chr(code) if 0 < code <= 0x10FFFF else "\ufffd" for code in codes)
