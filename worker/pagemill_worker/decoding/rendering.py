"""Draws a page for a model, with every check: blank, upright, its own text, legible."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from pagemill_core.document.boxes import Box, turn_box
from pagemill_worker.decoding import geometry, pixels, tiles
from pagemill_worker.decoding.images.image_file import ImagePage
from pagemill_worker.decoding.inspection import blank, orientation
from pagemill_worker.decoding.inspection.marks import Marks
from pagemill_worker.decoding.inspection.sampling import sample_page
from pagemill_worker.decoding.inspection.text_layer import PageText
from pagemill_worker.decoding.interface import (
    ImageRule,
    PageImage,
    PageSample,
    RenderedPage,
    TextLayer,
)
from pagemill_worker.decoding.pdf.pdf_file import PdfPage
from pagemill_worker.decoding.pixels import Pixels

Page = PdfPage | ImagePage

# The checks look at the model's own image, unless that is smaller than this and a poor likeness.
_COARSE_PIXELS = 600_000
_SURVEY_PIXELS = 2_000_000
_CLOSE_SURVEY_PIXELS = 12_000_000

# Glyph sizes are x-heights in pixels: 10-point print on a page of 1540 pixels has 9.
_ILLEGIBLE_GLYPH = 5
_MEASURABLE_GLYPH = 7
_TILE_GLYPH = 9
# A page that is legible at this size is an ordinary one, and stays whole under a smaller rule.
_ORDINARY_SIDE = 1540
_WORTHWHILE_ZOOM = 1.5


@dataclass(frozen=True)
class _Findings:
    marks: Marks
    rotation: int
    has_ink: Callable[[], bool] = bool
    measure_glyphs: Callable[[], float] = float
    text_layer: TextLayer | None = None
    blank: bool = False
    is_scan: bool = False

    @cached_property
    def glyph_size(self) -> float:
        """In pixels of `marks`; 0 without writing. Only a large page needs it."""
        return self.measure_glyphs()


def render_page(
    page: Page, rule: ImageRule, rotation: int | None, may_tile: bool, samples: bool = False
) -> RenderedPage:
    drawn, found = _inspect(page, rule, rotation)
    sample = _sample(found) if samples else PageSample()
    if sample.is_upside_down and rotation is None and not found.text_layer:
        found = replace(found, rotation=(found.rotation + 180) % 360)
        sample = _sample(found)
    to_ordinary = _ordinary_side(drawn) / max(found.marks.size)

    images: tuple[PageImage, ...] = ()
    if (
        may_tile
        and _is_large(page, drawn)
        and 0 < found.glyph_size * to_ordinary < _ILLEGIBLE_GLYPH
    ):
        images = _tiles(page, rule, found)
    if not images and not (found.blank and may_tile):
        images = (_whole(page, drawn, rule, found.rotation),)
    upright_size = geometry.turn_size(page.size, found.rotation)
    return RenderedPage(
        images, upright_size, found.rotation, found.text_layer, sample, page.context
    )


def shows_writing(page: Page, rule: ImageRule, rotation: int) -> bool:
    """Whether an empty reading would be wrong. Apart, since it is slow and seldom asked."""
    return _inspect(page, rule, rotation)[1].has_ink()


def _inspect(page: Page, rule: ImageRule, rotation: int | None) -> tuple[Pixels, _Findings]:
    """With the page as the model is to see it, before it is turned."""
    scale = geometry.page_scale(page.size, rule, scalable=page.scalable)
    size = geometry.fit(geometry.scaled(page.size, scale), rule)
    drawn = page.draw(size)
    coarse = math.prod(size) < min(_COARSE_PIXELS, math.prod(page.size) / 10)
    found = _examine(page, _survey(page, _SURVEY_PIXELS) if coarse else drawn, rotation)
    if _is_large(page, drawn) and not found.blank and found.glyph_size < _MEASURABLE_GLYPH:
        found = _examine(page, _survey(page, _CLOSE_SURVEY_PIXELS), rotation)
    return drawn, found


def _ordinary_side(drawn: Pixels) -> int:
    return max(*pixels.size_of(drawn), _ORDINARY_SIDE)


def _is_large(page: Page, drawn: Pixels) -> bool:
    return max(page.size) >= _WORTHWHILE_ZOOM * _ordinary_side(drawn)


def _sample(found: _Findings) -> PageSample:
    layer, marks = found.text_layer, found.marks
    # Beside a sound layer, only a large picture may hold a page's worth of writing.
    if found.blank or (layer and layer.speaks_for_page and (layer.complete or not found.is_scan)):
        return PageSample()
    upright = Marks(pixels.turn(marks.grey, found.rotation)) if found.rotation else marks
    return sample_page(upright, [line.bbox for line in layer.lines] if layer else ())


def _survey(page: Page, most_pixels: int) -> Pixels:
    scale = min(1.0, math.sqrt(most_pixels / math.prod(page.size)))
    return page.draw(geometry.scaled(page.size, scale))


def _examine(page: Page, picture: Pixels, rotation: int | None) -> _Findings:
    marks = Marks(picture)
    text = None
    if isinstance(page, PdfPage) and page.content.may_show_words:
        words = page.content.words()
        text = PageText(words, marks.grey) if words else None
        # The words speak for the page, unless they may be a mere stamp on a scan.
        if text and (not page.content.is_mostly_pictures or text.complete):
            if page.content.is_mostly_pictures:
                page.content.check_pictures_decode()  # They show nothing, or could not be drawn.
            if rotation is None:
                rotation = text.rotation
                rotation = 0 if rotation and orientation.looks_upright(marks) else rotation
            layer = text.layer(rotation, page.content.links())
            return _Findings(
                marks, rotation, lambda: text.has_letters, lambda: text.glyph_size, layer
            )

    if not text and blank.is_blank(picture, marks):
        if isinstance(page, PdfPage):
            page.content.check_pictures_decode()
        return _Findings(marks, rotation or 0, blank=True)
    if rotation is None:
        rotation = orientation.upright_rotation(marks)
    has_writing = cache(partial(orientation.has_writing, marks))
    return _Findings(
        marks,
        rotation,
        lambda: bool(text and text.has_letters) or has_writing(),
        lambda: marks.print_size if has_writing() else 0,
        text.layer(rotation) if text else None,
        is_scan=True,
    )


def _whole(page: Page, drawn: Pixels, rule: ImageRule, rotation: int) -> PageImage:
    size = pixels.size_of(drawn)
    unchanged = rule.encoding == "jpeg" and not rotation
    if unchanged and isinstance(page, ImagePage) and (original := page.as_jpeg(size)):
        return PageImage(original, "image/jpeg", size)
    return pixels.encode(pixels.turn(drawn, rotation), rule)


def _tiles(page: Page, rule: ImageRule, found: _Findings) -> tuple[PageImage, ...]:
    survey_scale = max(found.marks.size) / max(page.size)
    scale = _TILE_GLYPH * survey_scale / found.glyph_size
    scale = scale if page.scalable else min(scale, 1.0)
    side = min(rule.longest_side or math.inf, math.sqrt(rule.max_pixels or math.inf))
    side = side if math.isfinite(side) else _ORDINARY_SIDE
    boxes = tiles.cut(found.marks, found.glyph_size, side * survey_scale / scale, found.rotation)

    def tile(box: Box) -> PageImage:
        source = turn_box(box, -found.rotation)
        size = geometry.box_size(source, page.size)
        capped = min(scale, (rule.longest_side or math.inf) / max(size))
        drawn = page.draw(geometry.fit(geometry.scaled(size, capped), rule), source)
        return pixels.encode(pixels.turn(drawn, found.rotation), rule, box)

    return tuple(map(tile, boxes))
