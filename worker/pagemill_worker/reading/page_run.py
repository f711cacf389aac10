"""One page to be read, with all that its steps need."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pagemill_core.document.boxes import WHOLE_PAGE, Box
from pagemill_core.document.lines import Line
from pagemill_core.page_options import PageOptions
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.interface import (
    CloseLook,
    Document,
    ImageRule,
    OwnReading,
    OwnTextRule,
    PageImage,
    RenderedPage,
)
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.meter import Meter
from pagemill_worker.profiles.profile import Profile


@dataclass(frozen=True, slots=True)
class PageRun:
    profile: Profile
    decoder: Decoder
    client: ModelClient
    document: Document
    number: int
    options: PageOptions = field(default_factory=PageOptions)
    cancellation: Cancellation = field(default_factory=Cancellation)
    attempts_spent: int = 0
    """By earlier runs of this page."""
    meter: Meter = field(default_factory=Meter)

    @property
    def prompt(self) -> str | None:
        return (self.options.prompt if self.profile.takes_prompt else None) or self.profile.prompt

    @property
    def max_tokens(self) -> int:
        return self.options.max_tokens or self.profile.max_tokens

    @property
    def image_rule(self) -> ImageRule:
        rule, size = self.profile.image, self.options.image_size
        return replace(rule, longest_side=size, dpi=None) if size else rule

    @property
    def _page_rule(self) -> ImageRule:
        return self.profile.layout.image if self.profile.layout else self.image_rule

    def read_own_text(self) -> OwnReading | None:
        """None where the model is to read the page."""
        choice = self.options.text_layer or self.profile.text_layer
        if choice == "off" or self.document.media_type.startswith("image/"):
            return None
        self.cancellation.raise_if_cancelled()
        rule = OwnTextRule(self.profile.backend != "cpu", self.options.languages)
        with self.meter.timing("render"):
            return self.decoder.read_own_text(self.document, self.number, rule)

    def render(self, rotation: int | None = None) -> RenderedPage:
        """Without a rotation, the page is turned upright."""
        self.cancellation.raise_if_cancelled()
        with self.meter.timing("render"):
            return self.decoder.render(
                self.document,
                self.number,
                self._page_rule,
                rotation=rotation,
                sample=self.options.verify == "sample",
            )

    def crop(
        self, boxes: Sequence[Box], rotation: int, rule: ImageRule, padding_pixels: int = 0
    ) -> list[PageImage]:
        if not boxes:
            return []
        self.cancellation.raise_if_cancelled()
        with self.meter.timing("render"):
            return self.decoder.crop(
                self.document, self.number, rotation, boxes, rule, padding_pixels=padding_pixels
            )

    def shows_writing(self, rotation: int, image: PageImage | None = None) -> bool:
        """Of the page, or of the part of it that `image` holds."""
        if image and image.bbox != WHOLE_PAGE:
            # A tile or a region may be bare on a written page. It is examined as a page of its own.
            with tempfile.NamedTemporaryFile(prefix="pagemill-part-") as file:
                file.write(image.data)
                file.flush()
                part = Document(Path(file.name), image.media_type)
                if not self.decoder.shows_writing(part, 1, ImageRule()):
                    return False
        return self.decoder.shows_writing(self.document, self.number, self._page_rule, rotation)


@dataclass(frozen=True, slots=True)
class SecondReading:
    """The second reader, at work on a run's page. It takes no slot at the model."""

    run: PageRun
    rotation: int

    def read_lines(self, known: Sequence[Box]) -> tuple[Line, ...]:
        run = self.run
        run.cancellation.raise_if_cancelled()
        return run.decoder.read_lines(
            run.document, run.number, self.rotation, known, run.options.languages
        )

    def read_words(self, boxes: Sequence[Box]) -> tuple[CloseLook, ...]:
        run = self.run
        return run.decoder.read_words(run.document, run.number, self.rotation, boxes)

    def shows_writing(self) -> bool:
        return self.run.shows_writing(self.rotation)
