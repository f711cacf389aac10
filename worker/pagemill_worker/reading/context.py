"""Adds to a page what its file says of it: its bookmarks, and readers' comments."""

from dataclasses import replace

from rapidfuzz import fuzz

from pagemill_core.document.blocks import Group, Paragraph
from pagemill_core.document.boxes import rounded, turn_box
from pagemill_core.document.comments import signed
from pagemill_core.document.page import Finding, Page
from pagemill_core.document.spans import Span
from pagemill_core.exports.text import blocks_text
from pagemill_worker.decoding.interface import Comment, PageContext
from pagemill_worker.reading.bookmarks import with_bookmarks
from pagemill_worker.reading.outcome import PageOutcome

ALIKE = 90

_PINNED = Finding(
    "attachments",
    "A file is pinned to this page, and was not read. Save it from a viewer, and submit it.",
)


def in_context(outcome: PageOutcome, context: PageContext) -> PageOutcome:
    page = outcome.page
    if context.bookmarks:
        page = replace(page, blocks=with_bookmarks(page.blocks, context.bookmarks))
    if context.pinned_files:
        page = replace(page, findings=(*page.findings, _PINNED))
    if not context.comments:
        return replace(outcome, page=page)
    text = _plain(blocks_text(page.blocks))
    unread = (each for each in context.comments if not (each.may_be_drawn and _is_in(text, each)))
    page = replace(page, blocks=(*page.blocks, *(_quoted(each, page) for each in unread)))
    method = "text_layer" if outcome.method == "blank" else outcome.method
    return replace(outcome, page=page, method=method)


def _is_in(text: str, comment: Comment) -> bool:
    own = _plain(comment.text)
    return fuzz.partial_ratio(own, text.ljust(len(own))) >= ALIKE


def _quoted(comment: Comment, page: Page) -> Group:
    text = signed(comment.author, " ".join(comment.text.split()))
    left, top, right, bottom = (min(max(side, 0), 1) for side in comment.bbox)
    bbox = rounded(turn_box((left, top, right, bottom), page.rotation))
    return Group("quotation", (Paragraph((Span(text),)),), bbox=bbox)


def _plain(text: str) -> str:
    return "".join(text.casefold().split())
