"""Reads one page: renders it, asks the model, and settles what the page has come to."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pagemill_core.document.blocks import WHOLE_PAGE, Block, Box
from pagemill_core.errors import RenderFailed
from pagemill_core.page_options import PageOptions
from pagemill_worker.checks.agreement import compare
from pagemill_worker.decoding.interface import (
    Document,
    ImageRule,
    PageImage,
    RenderedPage,
    Size,
    TextLayer,
)
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.model_client.cancellation import Cancellation
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.meter import Meter
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.reading import parts
from pagemill_worker.reading.attempts import Answer, Asker, text_length
from pagemill_worker.reading.figures import FIGURE_RULE, link_figures
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.reading.regions import read_regions

LEAST_FALLBACK_AREA = 0.05
"""Of the page, under an incomplete layer's lines. A stamp on a scan must not stand in for it."""


@dataclass(frozen=True, slots=True)
class PageReader:
    """Safe to share between threads."""

    profile: Profile
    decoder: Decoder
    server: ModelClient

    def read(
        self,
        document: Document,
        number: int,
        options: PageOptions,
        cancellation: Cancellation,
        *,
        attempts_spent: int,
    ) -> PageOutcome:
        """Whatever is the page's own fault is an outcome.

        Raises ServerDown, ServerCrashed and Cancelled, and passes on the decoder's OSError and
        Unavailable.
        """
        return _PageRun(self, document, number, options, cancellation).read(attempts_spent)


class _PageRun:
    def __init__(
        self,
        reader: PageReader,
        document: Document,
        number: int,
        options: PageOptions,
        cancellation: Cancellation,
    ) -> None:
        self._profile, self._decoder, self._server = reader.profile, reader.decoder, reader.server
        self._document, self._number = document, number
        self._options, self._cancellation = options, cancellation
        self._meter = Meter()

    def read(self, attempts_spent: int) -> PageOutcome:
        try:
            outcome = self._recognise(attempts_spent)
        except RenderFailed as error:
            outcome = PageOutcome(error=error, attempts=attempts_spent)
        if self._options.figures and not outcome.retry_later:
            outcome = self._with_figures(outcome)
        self._cancellation.raise_if_cancelled()
        return replace(
            outcome,
            markdown=_markdown(outcome.blocks, self._options),
            usage=self._meter.usage,
            stage_seconds=self._meter.stage_seconds,
        )

    def _recognise(self, attempts_spent: int) -> PageOutcome:
        page = self._render(rotation=None)
        unread = PageOutcome(
            attempts=attempts_spent, rotation=page.rotation, original_size=page.original_size
        )
        if not page.images:
            return replace(unread, method="blank")
        if self._options.text_layer == "auto" and page.text_layer and page.text_layer.complete:
            return replace(unread, method="text_layer", blocks=_own_blocks(page))

        answer = self._ask(page, attempts_spent)
        readings = {page.rotation: (page, answer)}
        while answer.attempts < len(self._profile.temperatures):
            rotation = (page.rotation + answer.turn_clockwise) % 360
            if rotation in readings:
                # Sent back the way it came, the model disowns this reading more than that one.
                if (earlier := readings[rotation])[1].error is None:
                    page, answer = earlier[0], replace(earlier[1], attempts=answer.attempts)
                break
            if not (turned := self._render(rotation)).images:
                break
            page, answer = turned, self._ask(turned, answer.attempts)
            readings[rotation] = page, answer
        with self._meter.timing("judge"):
            return _settle(page, answer)

    def _ask(self, page: RenderedPage, attempts_spent: int) -> Answer:
        asker = Asker(
            profile=self._profile,
            server=self._server,
            options=self._options,
            meter=self._meter,
            text_layer=page.text_layer,
            shows_writing=partial(self._shows_writing, page),
            attempts_spent=attempts_spent,
        )
        if not (layout := self._profile.layout):
            return parts.read_tiles(asker, page, self._cancellation)
        rule = self._sized(self._profile.image)
        crop = partial(self._crop, page.rotation, rule, layout.padding_pixels)
        return read_regions(asker, layout, page, crop, self._cancellation)

    def _shows_writing(self, page: RenderedPage, image: PageImage) -> bool:
        if image.bbox == WHOLE_PAGE or not page.has_ink:
            return page.has_ink
        # A tile or a region may be bare on a written page. It is examined as a page of its own.
        with tempfile.NamedTemporaryFile(prefix="pagemill-part-") as file:
            file.write(image.data)
            file.flush()
            part = Document(Path(file.name), image.media_type)
            return self._decoder.render(part, 1, ImageRule(), rotation=0).has_ink

    def _with_figures(self, outcome: PageOutcome) -> PageOutcome:
        crop = partial(self._crop, outcome.rotation, FIGURE_RULE, 0)
        try:
            blocks, figures = link_figures(outcome.blocks, self._number, crop)
        except RenderFailed as error:
            detail = f"A figure could not be cropped: {error.detail}. Submit it without figures."
            return replace(outcome, error=outcome.error or RenderFailed(detail))
        return replace(outcome, blocks=blocks, figures=figures)

    def _render(self, rotation: int | None) -> RenderedPage:
        self._cancellation.raise_if_cancelled()
        layout = self._profile.layout
        rule = layout.image if layout else self._sized(self._profile.image)
        with self._meter.timing("render"):
            return self._decoder.render(self._document, self._number, rule, rotation=rotation)

    def _crop(
        self, rotation: int, rule: ImageRule, padding: int, boxes: Sequence[Box]
    ) -> list[PageImage]:
        self._cancellation.raise_if_cancelled()
        with self._meter.timing("render"):
            return self._decoder.crop(
                self._document, self._number, rotation, boxes, rule, padding_pixels=padding
            )

    def _sized(self, rule: ImageRule) -> ImageRule:
        size = self._options.image_size
        return replace(rule, longest_side=size, dpi=None) if size else rule


def _settle(page: RenderedPage, answer: Answer) -> PageOutcome:
    outcome = PageOutcome(
        blocks=answer.blocks,
        error=answer.error,
        retry_later=answer.retry_later,
        attempts=answer.attempts,
        rotation=page.rotation,
        original_size=page.original_size,
        sent_size=_sent_size(page.images),
    )
    if answer.error is None:
        if (
            page.text_layer is None
            or (agreement := compare(answer.blocks, page.text_layer)) is None
        ):
            return replace(outcome, warnings=("shortened",)) if answer.is_shortened else outcome
        outcome = replace(outcome, agreement=agreement.score)
        return replace(outcome, warnings=("disagrees",)) if agreement.disagrees else outcome
    if page.text_layer is None or answer.retry_later:
        return outcome
    own = _own_blocks(page)
    if _can_stand_in(page.text_layer):
        return replace(outcome, blocks=own, error=None, method="text_layer", warnings=("fallback",))
    return replace(outcome, blocks=max(answer.blocks, own, key=text_length))


def _own_blocks(page: RenderedPage) -> tuple[Block, ...]:
    return tuple(arrange(page.text_layer.lines, page.original_size)) if page.text_layer else ()


def _can_stand_in(layer: TextLayer) -> bool:
    boxes = (line.bbox for line in layer.lines)
    area = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)
    return layer.complete or area >= LEAST_FALLBACK_AREA


def _sent_size(images: Sequence[PageImage]) -> Size:
    (width, height), (left, top, right, bottom) = images[0].size, images[0].bbox
    return round(width / (right - left)), round(height / (bottom - top))


def _markdown(blocks: Sequence[Block], options: PageOptions) -> str:
    omitted = ("header", "footer") if options.headers_footers == "omit" else ()
    return "\n\n".join(
        block.markdown for block in blocks if block.markdown and block.type not in omitted
    )
