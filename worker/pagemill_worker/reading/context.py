"""Adds to a page what its file says of it: its bookmarks, and documents that are attached."""

from dataclasses import replace

from pagemill_core.document.page import Finding
from pagemill_worker.decoding.interface import PageContext
from pagemill_worker.reading.bookmarks import with_bookmarks
from pagemill_worker.reading.outcome import PageOutcome

ATTACHMENTS = "attachments"


def in_context(outcome: PageOutcome, context: PageContext) -> PageOutcome:
    page = outcome.page
    if context.bookmarks:
        page = replace(page, blocks=with_bookmarks(page.blocks, context.bookmarks))
    if count := context.attached_documents:
        detail = (
            f"The PDF holds other documents ({count}), which were not read. "
            "Save them from a viewer, and submit each."
        )
        page = replace(page, findings=(*page.findings, Finding(ATTACHMENTS, detail)))
    return replace(outcome, page=page)
