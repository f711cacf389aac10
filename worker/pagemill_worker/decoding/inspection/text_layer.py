"""Judges a PDF page's own text against the picture of the page, and sets it in lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from pagemill_core.document.boxes import Box, turn_box
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.spans import Link
from pagemill_worker.decoding import pixels
from pagemill_worker.decoding.interface import TextLayer
from pagemill_worker.decoding.pdf.typesetting import set_in_lines
from pagemill_worker.decoding.pdf.words import PdfWord
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.layout.dictionary import is_english

_EDGE_CONTRAST = 20
_X_HEIGHT = 0.52  # of a line's height
_MOST_TWINS = 20
NO_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_WRITING = re.compile("[^\\W_]|[\u0590-\u109f\u1780-\u17ff]")
_WITH_I_OR_L = re.compile(r"(?<= )(?=[a-z]*[il])[a-z]{4,20}(?= )")
_LEADER = re.compile(r"([^\w\s]|_)(\s?\1){2,}")


class PageText:
    """The words that show on `picture`, a drawing of the whole page."""

    def __init__(self, words: list[PdfWord], picture: Pixels) -> None:
        self._size = pixels.size_of(picture)
        grey = pixels.grey(picture)
        slopes = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        self._edges = cv2.threshold(slopes, _EDGE_CONTRAST, 1, cv2.THRESH_BINARY)[1]
        self._unpainted = sum(len(word.text) for word in words if not word.painted)
        words = _without_doubles([word for word in words if word.painted])
        boxes = np.nan_to_num([word.extent for word in words]).reshape(-1, 4).clip(0, 1)
        boxes *= self._size * 2
        shown = self._show(boxes)
        self.words = [word for word, shows in zip(words, shown, strict=True) if shows]
        self._boxes = boxes[shown]
        self._characters = sum(len(word.text) for word in self.words)

    def __bool__(self) -> bool:
        return bool(self.words)

    @property
    def has_letters(self) -> bool:
        """More than a page number, which a model may rightly leave out."""
        return self._characters >= 5

    @property
    def rotation(self) -> int:
        """The turn that nearly all the text asks for, else 0."""
        votes: Counter[int] = Counter()
        for word in self.words:
            votes[word.rotation] += len(word.text)
        rotation, count = votes.most_common(1)[0]
        return rotation if count >= 0.8 * self._characters else 0

    @property
    def glyph_size(self) -> float:
        """The typical x-height, in pixels of the picture."""
        boxes = np.nan_to_num([word.bbox for word in self.words]) * (self._size * 2)
        sizes = boxes[:, 2:] - boxes[:, :2]
        is_level = np.array([word.rotation % 180 == 0 for word in self.words])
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

    def layer(self, rotation: int, links: Sequence[tuple[Box, Link]] = ()) -> TextLayer | None:
        """The lines on the page once turned by `rotation`, or None unless they can be trusted."""
        lines = set_in_lines(self.words, self._size, rotation, styled=False)
        if not self.is_sound(lines):
            return None
        placed = tuple((turn_box(box, rotation), link) for box, link in links)
        if any(NO_CHARACTER.search(line.text) for line in lines):
            return TextLayer(tuple(x for x in map(_known_part, lines) if x.text), False, placed)
        return TextLayer(tuple(lines), self.complete, placed)

    def is_sound(self, lines: Sequence[Line]) -> bool:
        """Takes the lines that the words make."""
        unmapped = sum(len(word.text) for word in self.words if not word.mapped)
        # Vertical writing comes as single characters, in no order that layout could use.
        scattered = sum(len(line.text) == 1 and line.text.isalpha() for line in lines)
        return not (
            self._unpainted >= self._characters
            or unmapped > self._characters / 10
            or scattered > max(10, self._characters / 2)
            or is_garbled("\n".join(line.text for line in lines))
        )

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
    text = _LEADER.sub("", text).replace("\n", " ")
    marks = len(text) - text.count(" ")
    if len(NO_CHARACTER.findall(text)) > marks / 20 or len(_WRITING.findall(text)) < marks * 0.4:
        return True
    # With its alphabet shifted, prose has about half the vowels of any language.
    letters = "".join(re.findall(r"[a-z]{4,}", text.lower()))
    if len(letters) >= 30 and sum(map(letters.count, "aeio")) < 0.18 * len(letters):
        return True
    if _has_lost_ligatures(text):
        return True
    if text.isascii():
        return False
    # Latin text read with its bytes swapped becomes ideographs whose codes all end in 00.
    swapped = sum(not ord(character) & 0xFF for character in re.findall("[^\x00-\xff]", text))
    accented = len(re.findall("[\xa1-\xff]", text))
    return swapped > max(3, marks / 2) or accented > max(3, marks / 2)


def _has_lost_ligatures(text: str) -> bool:
    """Some files map the glyph for "fi" to "i" alone, which makes "signiicant"."""
    if "fi" in text or "fl" in text or text.count(" the ") < 3:
        return False
    unknown = (word for word in set(_WITH_I_OR_L.findall(text)) if not is_english(word))
    mended = {
        word
        for word in unknown
        for at, letter in enumerate(word)
        if letter in "il" and any(is_english(word[:at] + f + word[at:]) for f in ("f", "ff"))
    }
    return len(mended) > 1


def _without_doubles(words: list[PdfWord]) -> list[PdfWord]:
    """Some programs make bold by printing a word again, a hair to one side."""
    kept, latest = [], defaultdict[str, list[PdfWord]](list)
    for word in words:
        left, top, right, bottom = word.bbox
        across, down = 0.25 * (right - left) / len(word.text), 0.15 * (bottom - top)
        for twin in latest[word.text][-_MOST_TWINS:]:
            if abs(twin.bbox[1] - top) <= down and abs(twin.bbox[0] - left) <= across:
                twin.typeface = replace(twin.typeface, bold=True)
                break
        else:
            latest[word.text].append(word)
            kept.append(word)
    return kept


def _known_part(line: Line) -> Line:
    known = (Word(NO_CHARACTER.sub("", word.text), word.bbox) for word in line.words)
    words = tuple(word for word in known if word.text)
    return replace(line, text=" ".join(word.text for word in words).strip(), words=words)
