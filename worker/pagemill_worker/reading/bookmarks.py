"""Finds the headings that a PDF's bookmarks name, and gives them their levels."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rapidfuzz import fuzz

from pagemill_core.document.blocks import Block, Code, Group, Heading, List, Paragraph
from pagemill_core.document.boxes import around
from pagemill_core.document.spans import LINE_BREAK, Span, Spans, coalesced, sliced, unemphasised
from pagemill_core.exports.text import spans_text
from pagemill_worker.decoding.interface import Bookmark

ALIKE = 90
MOST_ON_A_PAGE = 200
MOST_BLOCKS_IN_A_TITLE = 3

_LABEL = re.compile(
    r"\s*(?:(?:chapter|appendix|part|section|annex|kapitel|anhang|chapitre|cap[ií]tulo)\s+\w+\b[.:]?"
    r"|(?:[A-Z]\.?)?[0-9]+(?:\.[0-9]+)*\.?(?=\s|$)|[A-Z]\.?(?=\s)|[IVX]+\.(?=\s))",
    re.IGNORECASE,
)


def with_bookmarks(page: Sequence[Block], bookmarks: Sequence[Bookmark]) -> tuple[Block, ...]:
    """No text changes. A bookmark whose title is not printed on its page is passed over."""
    blocks, start = list(page), 0
    for bookmark in bookmarks[:MOST_ON_A_PAGE]:
        found = list(_candidates(blocks, bookmark))
        if not found:
            continue
        # A running head may repeat the title, and so may a list of contents.
        _, at, end, made = min(found, key=lambda each: (each[0], each[1] < start, each[1]))
        blocks[at:end], start = made, at + 1
    return tuple(blocks)


def _candidates(blocks: list[Block], mark: Bookmark) -> Iterator[tuple[int, int, int, list[Block]]]:
    """Each with its rank, the blocks that it takes, and those that it makes of them."""
    if not (title := _key(mark.title)):
        return
    for at, first in enumerate(blocks):
        spans: Spans = ()
        for end, block in enumerate(blocks[at : at + MOST_BLOCKS_IN_A_TITLE], at + 1):
            if not (own := _spans(block)) or (end > at + 1 and isinstance(first, Group)):
                break
            spans = (*spans, Span(" "), *own) if spans else own
            if _is_alike(_key(spans_text(spans)), title):
                sizes = [b.size for b in blocks[at:end] if isinstance(b, Heading) and b.size]
                boxes = [b.bbox for b in blocks[at:end] if b.bbox]
                heading = _heading(spans, mark, max(sizes, default=None))
                rank = 0 if isinstance(block, Heading) else 3 if isinstance(block, Group) else 1
                yield rank, at, end, [replace(heading, bbox=around(boxes) if boxes else None)]
                break
        if isinstance(first, Paragraph) and (split := _run_in(first, mark, title)):
            yield 2, at, at + 1, split


def _spans(block: Block) -> Spans:
    """Of a block that may be a title, or a part of one."""
    match block:
        case Heading(is_bookmarked=False) | Paragraph():
            return block.spans
        case Group(type="header" | "caption", blocks=(Paragraph() as only,)):
            return only.spans
        case List(items=(item,)) if item.number and len(item.blocks) == 1:
            return (Span(f"{item.number} "), *_spans(item.blocks[0]))
        case Code() if "\n" not in block.text:
            return (Span(block.text, "code"),)
    return ()


def _run_in(paragraph: Paragraph, mark: Bookmark, title: str) -> list[Block] | None:
    """A title that opens its paragraph, and ends with its line or its emphasis."""
    length = 0
    for span, following in zip(paragraph.spans[:12], paragraph.spans[1:], strict=False):
        length += len(span.text)
        head = sliced(paragraph.spans, 0, length)
        is_end = following == LINE_BREAK or (bool(span.styles) and not following.styles)
        if is_end and _key(spans_text(head)) == title:
            rest = replace(
                paragraph, spans=sliced(paragraph.spans, length + following.text.isspace())
            )
            return [replace(_heading(head, mark, None), bbox=paragraph.bbox), rest]
    return None


def _heading(spans: Spans, mark: Bookmark, size: float | None) -> Heading:
    flowing = coalesced(Span(" ") if span == LINE_BREAK else span for span in spans)
    return Heading(mark.level, unemphasised(flowing), size=size, is_bookmarked=True)


def _key(text: str) -> str:
    """Without its number, which either side may leave out."""
    text = unicodedata.normalize("NFKC", text[:600])
    while (label := _LABEL.match(text)) and text[label.end() :].strip():
        text = text[label.end() :]
    return re.sub(r"[\W_]", "", text).casefold()


def _is_alike(key: str, title: str) -> bool:
    return key == title or (len(title) > 12 and bool(fuzz.ratio(key, title, score_cutoff=ALIKE)))
