"""Puts spans and blocks together, so that every model's page has the same shape."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal

from pagemill_core.document.blocks import (
    Block,
    Code,
    Figure,
    Group,
    Item,
    List,
    Paragraph,
    Role,
    Rule,
    Table,
)
from pagemill_core.document.boxes import Box
from pagemill_core.document.choices import is_choice
from pagemill_core.document.spans import Span, Spans
from pagemill_core.exports.markdown.blocks import LANGUAGE
from pagemill_core.exports.text import block_text, blocks_text

Part = Role | Literal["figure"]

PRINTED_LABEL = re.compile(r"[(\[]?\w{1,4}[.)\]]\s")
_PRINTED_MARKER = re.compile(r"(?:(?P<number>[0-9]{1,9}[.)])|[-•·▪◦‣●○■–])(?=\s++\S)")


def tidy(spans: Iterable[Span]) -> Spans:
    """With like neighbours joined, and no white space at either end."""
    joined: list[Span] = []
    for (kind, styles, link), run in groupby(spans, key=lambda s: (s.kind, s.styles, s.link)):
        alike = list(run)
        if len(alike) > 1 and kind in ("text", "code"):
            alike = [Span("".join(span.text for span in alike), kind, styles, link)]
        joined += (span for span in alike if span.text)
    filled = [index for index, span in enumerate(joined) if not span.text.isspace()]
    if not filled:
        return ()
    for edge, strip in ((filled[0], str.lstrip), (filled[-1], str.rstrip)):
        if (text := strip(joined[edge].text)) != joined[edge].text:
            joined[edge] = replace(joined[edge], text=text)
    return tuple(joined[filled[0] : filled[-1] + 1])


def code(text: str, language: str = "") -> Code:
    return Code(text.strip("\n").rstrip(), language if LANGUAGE.fullmatch(language) else None)


def labelled(label: Iterable[Span], blocks: Sequence[Block]) -> tuple[Block, ...]:
    if blocks and isinstance(blocks[0], Paragraph):
        return Paragraph(tidy((*label, Span(" "), *blocks[0].spans))), *blocks[1:]
    return Paragraph(tidy(label)), *blocks


def printed_list(items: Iterable[Item]) -> List:
    """The number or bullet printed on the page wins over the one that the list would give."""
    filled = [item for item in items if item.blocks]
    keeps_marks = is_choice(blocks_text(item.blocks[:1])[:1] for item in filled)
    return List(tuple(_as_printed(item, keeps_marks) for item in filled))


def _as_printed(item: Item, keeps_marks: bool) -> Item:
    first, *rest = item.blocks
    if not isinstance(first, Paragraph) or (opening := first.spans[0]).kind != "text":
        return item
    text = block_text(first)
    if not keeps_marks and (marker := _PRINTED_MARKER.match(text)):
        spans = tidy((replace(opening, text=opening.text[marker.end() :]), *first.spans[1:]))
        if opening.text.startswith(marker[0]):
            return Item((Paragraph(spans), *rest), marker["number"])
    return Item(item.blocks) if PRINTED_LABEL.match(text) else item


def as_one(blocks: Iterable[Block], part: Part) -> Block:
    inner: list[Block] = []
    for block in placed(blocks):
        if isinstance(block, Group | Figure) and block.type == part:
            inner += block.blocks
        else:
            inner.append(block)
    return Figure(tuple(inner)) if part == "figure" else Group(part, tuple(inner))


def placed(blocks: Iterable[Block], bbox: Box | None = None) -> list[Block]:
    """Leaves out empty blocks, figures apart, and gives the others a box if they have none."""
    return [
        block if block.bbox or not bbox else replace(block, bbox=bbox)
        for block in blocks
        if _shows(block)
    ]


def _shows(block: Block) -> bool:
    if isinstance(block, Table):
        return any(block.rows)
    return isinstance(block, Figure | Rule) or bool(block_text(block).strip())
