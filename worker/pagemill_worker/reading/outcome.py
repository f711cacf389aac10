"""What reading a page comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from pagemill_core.document.boxes import rounded
from pagemill_core.document.page import Page
from pagemill_core.errors import PageError
from pagemill_worker.checks.findings import SHORTENED
from pagemill_worker.checks.verification import Verified, verified
from pagemill_worker.decoding.interface import RenderedPage, Size
from pagemill_worker.reading.attempts import Transcription
from pagemill_worker.reading.page_run import PageRun, SecondReading


@dataclass(frozen=True, slots=True, kw_only=True)
class PageOutcome:
    page: Page = field(default=Page(), repr=False)
    """With an error, what could be saved."""
    error: PageError | None = None
    retry_later: bool = False
    """The error came from a healthy server and attempts remain: back off, then read again."""
    method: Literal["model", "text_layer", "native", "blank"] = "model"
    attempts: int = 0
    """In total, earlier runs included. A page read in parts counts its most tried part."""
    agreement: float | None = None
    sent_size: Size | None = None
    """Of the image sent, or of the page at its tiles' scale; None if the model was not asked."""
    figures: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """JPEG crops, by the names that the page's figures give."""

    @property
    def warnings(self) -> list[str]:
        return self.page.warnings


def blank(rendered: RenderedPage, attempts: int) -> PageOutcome:
    return PageOutcome(page=unread(rendered), method="blank", attempts=attempts)


def checked(run: PageRun, rendered: RenderedPage, read: Transcription) -> PageOutcome:
    """A transcription that failed is not checked."""
    page, layer = (
        replace(unread(rendered), blocks=read.reading.blocks, findings=read.reading.findings),
        rendered.text_layer,
    )
    if read.reading.lines and not (layer and layer.complete):
        page = replace(page, lines=read.reading.lines)
    reader = SecondReading(run, rendered.rotation)
    result = Verified(page) if read.error else verified(page, rendered, run.options.verify, reader)
    page = result.page
    # Where every line was compared, that tells whether anything is missing.
    if read.is_shortened and not read.error and page.checked_by in (None, "sample"):
        page = replace(page, findings=(*page.findings, SHORTENED))
    (width, height), (left, top, right, bottom) = rendered.images[0].size, rendered.images[0].bbox
    return PageOutcome(
        page=page,
        error=read.error,
        retry_later=read.retry_later,
        attempts=read.attempts,
        agreement=result.agreement,
        sent_size=(round(width / (right - left)), round(height / (bottom - top))),
    )


def unread(rendered: RenderedPage) -> Page:
    """All that is known of a page before it is read."""
    own = rendered.text_layer.lines if rendered.text_layer else ()
    lines = tuple(replace(line, bbox=rounded(line.bbox)) for line in own)
    return Page(size=rendered.original_size, rotation=rendered.rotation, lines=lines)
