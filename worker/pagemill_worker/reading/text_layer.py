"""Reads a page from its own text: by choice, or because the model failed on it."""

from dataclasses import replace

from pagemill_core.document.blocks import Block
from pagemill_core.document.page import Finding
from pagemill_worker.decoding.interface import OwnReading, RenderedPage
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.reading.attempts import text_length
from pagemill_worker.reading.outcome import PageOutcome, unread


def from_own_text(own: OwnReading, attempts: int) -> PageOutcome:
    return PageOutcome(page=own.page, method="text_layer", attempts=attempts)


def with_text_layer_in_place(rendered: RenderedPage, failed: PageOutcome) -> PageOutcome:
    """Where the page's own text cannot stand in, the page stays failed, with the longer text."""
    if not (rendered.text_layer and failed.error):
        return failed
    own = _own_blocks(rendered)
    if not rendered.text_layer.speaks_for_page:
        blocks = max(failed.page.blocks, own, key=text_length)
        return replace(failed, page=replace(failed.page, blocks=blocks))
    detail = f"The model failed with {failed.error.code}, so this is the page's own text."
    page = replace(unread(rendered), blocks=own, findings=(Finding("fallback", detail),))
    return replace(failed, page=page, error=None, method="text_layer")


def _own_blocks(rendered: RenderedPage) -> tuple[Block, ...]:
    layer = rendered.text_layer
    return arrange(layer.lines, rendered.original_size)[0] if layer else ()
