"""Judges a PDF page's own text against the picture of the page, and sets it in lines."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from pagemill_core.document.boxes import DECIMALS, Box, around
from pagemill_core.document.lines import Line, Word
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.interface import Size, TextLayer
from pagemill_worker.decoding.pdf.content import PdfWord
from pagemill_worker.decoding.pixels import Pixels

_EDGE_CONTRAST = 20
_COLUMN_GAP = 0.85  # of a line's height; the widest spaces of justified text stay below it
_X_HEIGHT = 0.45  # of a line's height
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_NO_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_LEADER = re.compile(r"([^\w\s]|_)(\s?\1){2,}")
_SYMBOL_FONT_BULLETS = re.compile("[\uf06c\uf06e\uf076\uf0a7\uf0b7\uf0d8\uf0fc]")


class PageText:
    """The words that show on `picture`, a drawing of the whole page."""

    def __init__(self, words: list[PdfWord], picture: Pixels) -> None:
        self._size = pixels.size_of(picture)
        grey = pixels.grey(picture)
        slopes = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        self._edges = cv2.threshold(slopes, _EDGE_CONTRAST, 1, cv2.THRESH_BINARY)[1]
        self._unpainted = sum(len(word.text) for word in words if not word.painted)
        words = [word for word in words if word.painted]
        boxes = np.nan_to_num([word.bbox for word in words]).reshape(-1, 4).clip(0, 1)
        boxes *= self._size * 2
        shown = self._show(boxes)
        self._words = [word for word, shows in zip(words, shown, strict=True) if shows]
        self._boxes = boxes[shown]
        self._characters = sum(len(word.text) for word in self._words)

    def __bool__(self) -> bool:
        return bool(self._words)

    @property
    def has_letters(self) -> bool:
        """More than a page number, which a model may rightly leave out."""
        return self._characters >= 5

    @property
    def rotation(self) -> int:
        """The turn that nearly all the text asks for, else 0."""
        votes: Counter[int] = Counter()
        for word in self._words:
            votes[word.rotation] += len(word.text)
        rotation, count = votes.most_common(1)[0]
        return rotation if count >= 0.8 * self._characters else 0

    @property
    def glyph_size(self) -> float:
        """The typical x-height, in pixels of the picture."""
        sizes = self._boxes[:, 2:] - self._boxes[:, :2]
        is_level = np.array([word.rotation % 180 == 0 for word in self._words])
        return _X_HEIGHT * float(np.median(np.where(is_level, sizes[:, 1], sizes[:, 0])))

    @cached_property
    def complete(self) -> bool:
        """Whether all that the words leave unexplained is rules, fills and bullets."""
        rest = self._edges.copy()
        covered = np.add(self._boxes, (-1, -1, 3, 3)).clip(0).astype(int)
        for left, top, right, bottom in covered.tolist():
            rest[top:bottom, left:right] = 0
        rest = rest[pixels.marked_rows(rest, 2)]
        if not rest.size:
            return True
        unit = max(5, round(min(self.glyph_size, max(self._size) / 170)))
        rules = [
            cv2.morphologyEx(rest, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
            for shape in ((1, 2 * unit + 1), (2 * unit + 1, 1))
        ]
        rest = cv2.dilate(rest - np.maximum(*rules), np.ones((3, 3), np.uint8))
        outlines = cv2.findContours(rest, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        sizes = (cv2.boundingRect(outline)[2:] for outline in outlines)
        return not any(min(size) >= 0.8 * unit and max(size) >= 1.5 * unit for size in sizes)

    def layer(self, rotation: int) -> TextLayer | None:
        """The lines on the page once turned by `rotation`, or None unless they can be trusted."""
        if self._unpainted >= self._characters:
            return None
        if sum(len(word.text) for word in self._words if not word.mapped) > self._characters / 10:
            return None
        lines = _lines(_runs(self._words, self._size), rotation)
        text = "\n".join(line.text for line in lines)
        # Vertical writing comes as single characters, in no order that layout could use.
        scattered = sum(len(line.text) == 1 and line.text.isalpha() for line in lines)
        if is_garbled(text) or scattered > max(10, self._characters / 2):
            return None
        if _NO_CHARACTER.search(text.replace("\n", "")):
            return TextLayer(tuple(x for x in map(_known_part, lines) if x.text), complete=False)
        return TextLayer(tuple(line for line in lines if line.text), self.complete)

    def _show(self, boxes: Pixels) -> Pixels:
        """White on white, off the page or blacked out, a word leaves no edges inside its box."""
        sizes = boxes[:, 2:] - boxes[:, :2]
        inset = np.minimum(sizes / 5, 2)
        left, top = (boxes[:, :2] + inset).astype(int).T
        right, bottom = np.ceil(boxes[:, 2:] - inset).astype(int).T
        sums = cv2.integral(self._edges)
        edges = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return np.asarray((edges > 0) & (sizes.min(axis=1, initial=1) > 0))


def is_garbled(text: str) -> bool:
    """Whether `text` looks like glyph numbers read as characters."""
    text = _LEADER.sub("", text).replace("\n", "")
    marks = len(text) - text.count(" ")
    if len(_NO_CHARACTER.findall(text)) > marks / 20 or sum(map(str.isalnum, text)) < marks * 0.4:
        return True
    # With its alphabet shifted, prose has about half the vowels of any language.
    letters = "".join(re.findall(r"[a-z]{4,}", text.lower()))
    if len(letters) >= 30 and sum(map(letters.count, "aeio")) < 0.18 * len(letters):
        return True
    if text.isascii():
        return False
    # Latin text read with its bytes swapped becomes ideographs whose codes all end in 00.
    swapped = sum(not ord(character) & 0xFF for character in re.findall("[^\x00-\xff]", text))
    accented = len(re.findall("[\xa1-\xff]", text))
    return swapped > max(3, marks / 2) or accented > max(3, marks / 2)


def _runs(words: list[PdfWord], size: Size) -> list[list[PdfWord]]:
    """Neighbours in the file that are neighbours on one baseline too."""
    runs: list[list[PdfWord]] = []
    before: Box = (0, 0, 0, 0)
    for word in words:
        width, height = geometry.turn_size(size, word.rotation)
        box = left, top, right, bottom = geometry.turn_box(word.bbox, word.rotation)
        heights = bottom - top, before[3] - before[1]
        gap = (max(left, before[0]) - min(right, before[2])) * width / height
        shared = min(bottom, before[3]) - max(top, before[1])
        if (
            runs
            and runs[-1][-1].rotation == word.rotation
            and shared > min(heights) / 2
            and gap < _COLUMN_GAP * min(max(heights), 1.5 * min(heights))
        ):
            if word.joined:
                start = runs[-1].pop()
                text, bbox = start.text + word.text, around([start.bbox, word.bbox])
                word = replace(word, text=text, bbox=bbox)
            runs[-1].append(word)
        else:
            runs.append([word])
        before = box
    return runs


def _lines(runs: list[list[PdfWord]], rotation: int) -> list[Line]:
    # Every born-digital page pays for this, so all its boxes are turned and rounded at once.
    sides = np.nan_to_num([word.bbox for run in runs for word in run]).clip(0, 1)
    turned = np.round(geometry.turn_box(tuple(sides.T), rotation), DECIMALS)
    boxes = zip(*turned.tolist(), strict=True)
    lines = []
    for run in runs:
        words = tuple([Word(_spell(word.text), next(boxes)) for word in run])
        text = " ".join([word.text for word in words]).strip()
        # Not rounded: layout compares the sizes of lines, and equal ones must stay equal.
        left, top, right, bottom = around([word.bbox for word in run])
        box = max(0, left), max(0, top), min(1, right), min(1, bottom)
        lines.append(Line(text, geometry.turn_box(box, rotation), words, "text_layer"))
    return lines


def _spell(text: str) -> str:
    if text.isascii():
        return text
    # PDFium gives a character beyond the basic plane as two halves.
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return _SYMBOL_FONT_BULLETS.sub("•", text.translate(_LIGATURES))


def _known_part(line: Line) -> Line:
    known = (Word(_NO_CHARACTER.sub("", word.text), word.bbox) for word in line.words)
    words = tuple(word for word in known if word.text)
    return replace(line, text=" ".join(word.text for word in words).strip(), words=words)
