"""Reads a page from its own text, and recognises only the writing that this leaves unexplained."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pagemill_core.document.boxes import Box, holds, middle, rounded, turn_box
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.page import UNREADABLE, Finding, Page
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.inspection import orientation
from pagemill_worker.decoding.inspection.graphics import Graphics
from pagemill_worker.decoding.inspection.marks import Marks
from pagemill_worker.decoding.inspection.text_layer import NO_CHARACTER, PageText
from pagemill_worker.decoding.interface import OwnReading, OwnTextRule, Size
from pagemill_worker.decoding.own_text import decorations, pictured_text
from pagemill_worker.decoding.pdf import maths
from pagemill_worker.decoding.pdf.pdf_file import PdfPage
from pagemill_worker.decoding.pdf.typesetting import set_in_lines
from pagemill_worker.decoding.pdf.words import PdfWord
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.layout.shapes import Shape
from pagemill_worker.layout.text_patterns import is_figure
from pagemill_worker.lines.illegible import illegible
from pagemill_worker.lines.strips import Strip

SIDE = 1400
MOST_SIDE = 4000
LINES_IN_A_LOGO = 6
FORMULAS_IN_PASSING = 2
MOST_DOUBTFUL_WORDS = 300

_TYPED_RULE = re.compile("[-=─]{12,}")
_UNKNOWN = "The PDF does not say which characters some of its glyphs are, and they are left out."


def read_own_text(page: PdfPage, rule: OwnTextRule) -> OwnReading | None:
    """None where the model should read the page."""
    words = page.content.words()
    if 2 * sum(word.painted for word in words) <= len(words):
        return None
    size = geometry.scaled(page.size, _scale(page.size))
    picture = page.draw(size, in_grey=True)
    if not (text := PageText(words, picture)):
        return None
    rotation = text.rotation
    if rotation and orientation.looks_upright(Marks(picture)):
        rotation = 0
    known, doubtful = _by_trust(_with_maths(page, text.words, size))
    with page.content.without_text():
        bare = page.draw(size, in_grey=True)
    rest = _without(known, picture, bare)
    decorations.mark_links(known, page.content.links())
    decorations.mark_struck(known, bare)
    lines = set_in_lines(known, size, rotation, styled=True)
    if (
        not lines
        or not text.is_sound(lines)
        or (rule.leaves_hard_pages and _is_mathematical(lines))
    ):
        return None

    rest, size = pixels.turn(rest, rotation), geometry.turn_size(size, rotation)
    graphics = Graphics(rest, lines, shows_text=False)
    strips = pictured_text.find(graphics, lines, size)
    if _outweighs(strips, lines, size) or (
        rule.leaves_hard_pages and len(strips) > LINES_IN_A_LOGO
    ):
        return None
    if page.content.is_mostly_pictures and not graphics.pictures:
        page.content.check_pictures_decode()
    transcripts, recognised = pictured_text.read(page, rotation, strips, size, rule.languages)
    findings = illegible(
        transcripts, recognised, pictured_text.size_read(size), is_whole_page=False
    )
    findings += _unknown_characters(doubtful, lines, recognised, rotation)
    if findings and rule.leaves_hard_pages:
        return None
    lines = graphics.with_drawn_marks([*lines, *recognised], pixels.turn(picture, rotation))
    lines, typed_rules = _without_typed_rules(lines)
    rulings = graphics.rulings + typed_rules
    blocks, lines = arrange(lines, size, rulings=rulings, pictures=graphics.pictures)
    read = Page(
        tuple(replace(block, bbox=block.bbox and rounded(block.bbox)) for block in blocks),
        geometry.turn_size(page.size, rotation),
        rotation,
        tuple(map(_as_stored, lines)),
        findings,
    )
    return OwnReading(read, page.context)


def _scale(size: Size) -> float:
    """A page larger than A3 keeps that page's resolution, as far as is reasonable."""
    return min(max(SIDE / max(size), 0.45), MOST_SIDE / max(size))


def _with_maths(page: PdfPage, words: list[PdfWord], size: Size) -> list[PdfWord]:
    if not maths.has_maths(words):
        return words
    shapes = (Shape(*np.multiply(box, size * 2).tolist()) for box in page.content.path_boxes())
    bars = (shape for shape in shapes if shape.height < min(max(size) / 300, shape.width / 2))
    return maths.with_stacks(words, bars, size)


def _by_trust(words: list[PdfWord]) -> tuple[list[PdfWord], list[PdfWord]]:
    """A word whose font does not say what its glyphs are is left to be recognised."""
    known, doubtful = list[PdfWord](), list[PdfWord]()
    for word in words:
        is_known = not NO_CHARACTER.search(word.text) and (word.mapped or word.text.isascii())
        (known if is_known else doubtful).append(word)
    return known, doubtful


def _unknown_characters(
    doubtful: Sequence[PdfWord], own: Sequence[Line], recognised: Sequence[Line], rotation: int
) -> tuple[Finding, ...]:
    """A glyph that stands alone, and before no figure, is a bullet or an ornament."""
    for word in doubtful[:MOST_DOUBTFUL_WORDS]:
        box = turn_box(word.bbox, rotation)
        x, y = middle(box)
        if any(holds(line.bbox, (x, y)) for line in recognised):
            continue
        beyond = (box[2] + (box[2] - box[0]) / 2, y)
        is_in_text = any(
            holds(line.bbox, (x, y)) or (holds(line.bbox, beyond) and is_figure(line.text))
            for line in own
        )
        if is_in_text or len(word.text) > 1 or word.typeface.has_large_symbols:
            return (Finding(UNREADABLE, _UNKNOWN, rounded(box)),)
    return ()


def _without(words: Sequence[PdfWord], picture: Pixels, bare: Pixels) -> Pixels:
    """Only where a word is known to be, so that no text can vanish unseen."""
    height, width = picture.shape
    boxes = np.nan_to_num([word.extent for word in words]).reshape(-1, 4).clip(0, 1)
    boxes = (boxes * (width, height, width, height) + (-2, -2, 3, 3)).clip(0).astype(int)
    mask = np.zeros_like(picture)
    for left, top, right, bottom in boxes.tolist():
        mask[top:bottom, left:right] = 1
    return cv2.copyTo(bare, mask, picture.copy())


def _is_mathematical(lines: Sequence[Line]) -> bool:
    spans = (span for line in lines for word in line.words for span in word.spans)
    formulas = sum(span.kind == "latex" for span in spans)
    return formulas > FORMULAS_IN_PASSING or any(line.latex for line in lines)


def _outweighs(strips: Sequence[Strip], lines: Sequence[Line], size: Size) -> bool:
    """Then the page is a scan with a stamp, or its text is drawn as shapes."""
    boxes: list[Box] = [line.bbox for line in lines]
    own = sum(math.prod(geometry.box_size(box, size)) for box in boxes)
    pictured = sum(strip.width * strip.height for strip in strips)
    return len(strips) > 1 and pictured > 2 * own


def _without_typed_rules(lines: list[Line]) -> tuple[list[Line], list[Box]]:
    """On a typewritten page. Among other faces, a row of dashes may be part of a listing."""
    typed = sum(any(span.kind == "code" for span in line.words[0].spans) for line in lines)
    if typed < 0.95 * len(lines):
        return lines, []
    rules = [line for line in lines if _TYPED_RULE.fullmatch(line.text)]
    boxes = [(x.bbox[0], middle(x.bbox)[1], x.bbox[2], middle(x.bbox)[1]) for x in rules]
    return [line for line in lines if line not in rules], boxes


def _as_stored(line: Line) -> Line:
    words = tuple(Word(w.text, w.bbox, w.confidence) if w.spans else w for w in line.words)
    return replace(line, bbox=rounded(line.bbox), words=words)
