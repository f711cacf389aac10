"""Reads a page from its file's structure. Each picture of text is read as a page would be."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pagemill_core.document.blocks import Block
from pagemill_core.document.page import UNREADABLE, CheckedBy, Finding
from pagemill_core.page_options import PageOptions
from pagemill_core.storage.file_types import has_page_images
from pagemill_worker.decoding.interface import Document, NativeReading
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.reading.page_run import PageRun

_WEAKEST_FIRST: tuple[CheckedBy | None, ...] = (None, "sample", "full")


def read_native(
    decoder: Decoder,
    document: Document,
    number: int,
    options: PageOptions,
    pictures: Mapping[int, tuple[Block, ...]] = {},
) -> NativeReading | None:
    """None for a page that has an image."""
    if has_page_images(document.media_type) and not document.member:
        return None
    return decoder.read_native(document, number, pictures, options.figures, options.languages)


def from_structure(native: NativeReading) -> PageOutcome:
    return PageOutcome(page=native.page, method="native", figures=native.figures)


def with_pictures(
    run: PageRun, native: NativeReading, read_image: Callable[[PageRun], PageOutcome]
) -> PageOutcome:
    read: dict[int, PageOutcome] = {}
    for index in native.unread:
        read[index] = outcome = read_image(replace(run, document=run.document.inner(index, 1)))
        if outcome.retry_later:
            return PageOutcome(error=outcome.error, retry_later=True, attempts=outcome.attempts)
    if not read:
        return from_structure(native)
    # What a failed reading has saved may be a loop.
    texts = {index: () if each.error else each.page.blocks for index, each in read.items()}
    native = read_native(run.decoder, run.document, run.number, run.options, texts) or native
    findings = (finding for each in read.values() for finding in _findings(each))
    written = [each.page for each in read.values() if each.page.blocks]
    page = replace(
        native.page,
        findings=tuple(dict.fromkeys((*native.page.findings, *findings))),
        checked_by=min((x.checked_by for x in written), key=_WEAKEST_FIRST.index, default=None),
        confidence=min((x.confidence for x in written if x.confidence is not None), default=None),
    )
    attempts = max(each.attempts for each in read.values())
    return PageOutcome(page=page, attempts=attempts, figures=native.figures)


def _findings(picture: PageOutcome) -> list[Finding]:
    if picture.error:
        return [Finding(UNREADABLE, f"A picture could not be read ({picture.error.code}).")]
    return [replace(finding, bbox=None) for finding in picture.page.findings]
