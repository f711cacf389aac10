"""Cuts a block that is too long where it hurts least: between rows, items, lines or sentences."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pagemill_core.document import blocks
from pagemill_core.document.blocks import Block, Code, Paragraph, Table
from pagemill_core.document.spans import Span, Spans, sliced
from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.chunks.joining import Origin, Passage, head_of
from pagemill_core.exports.markdown.blocks import block_markdown
from pagemill_core.exports.text import block_text

_SENTENCES, _WORDS = re.compile(r"[.!?…؟।]\s+|[。！？]|\n"), re.compile(r"\s+")
_LINES, _CHARACTERS = re.compile(r"\n"), re.compile(r"(?s).")


class Piece(NamedTuple):
    markdown: str
    origins: tuple[Origin, ...]


class _Units(NamedTuple):
    """A block as a run of units."""

    total: int
    between: Callable[[int, int], Passage]
    inside: Callable[[int, int], Iterator[Piece]]
    """Takes a unit that is too long by itself, and the limit."""


def pieces(passage: Passage, limit: int) -> Iterator[Piece]:
    """Each has at most `limit` characters."""
    block, origins = passage
    if not isinstance(block, Table) and len(markdown := block_markdown(block)) <= limit:
        yield from [Piece(markdown, origins)] if markdown else ()
        return
    match block:
        case Table():
            yield from _cut(_rows(block, origins), limit)
        case blocks.List():
            yield from _cut(_items(block, origins), limit)
        case blocks.Group() | blocks.Figure():
            image = [blocks.Figure(image=block.image)] if isinstance(block, blocks.Figure) else []
            yield from _each([*image, *block.blocks], origins, limit)
        case Paragraph() | blocks.Heading():
            yield from _text(block.spans, Paragraph, origins, limit, _SENTENCES, _WORDS)
        case Code():
            code = lambda spans: replace(block, text=_plain(spans))  # noqa: E731
            yield from _text((Span(block.text),), code, origins, limit, _LINES, _WORDS)
        case WrittenBlock():
            written = lambda spans: WrittenBlock("text", _plain(spans).strip())  # noqa: E731
            yield from _text((Span(block.markdown),), written, origins, limit, _LINES, _WORDS)
        case _:
            yield from _text((Span(block_text(block)),), Paragraph, origins, limit, _WORDS)


def _cut(units: _Units, limit: int) -> Iterator[Piece]:
    def length(end: int) -> int:
        return len(block_markdown(units.between(start, end).block))

    start = 0
    while start < units.total:
        reach = 1
        while start + reach < units.total and length(start + reach) <= limit:
            reach *= 2
        ends = range(start + reach // 2 + 1, min(start + reach, units.total) + 1)
        end = ends.start - 1 + bisect_right(ends, limit, key=length)
        if end == start:
            yield from units.inside(start, limit)
        elif markdown := block_markdown((part := units.between(start, end)).block):
            yield Piece(markdown, part.origins)
        start = max(end, start + 1)


def _each(inner: Sequence[Block], origins: tuple[Origin, ...], limit: int) -> Iterator[Piece]:
    for block in inner:
        count = len(block.rows) if isinstance(block, Table) else len(origins)
        yield from pieces(Passage(block, (origins * count)[:count]), limit)


def _rows(table: Table, origins: tuple[Origin, ...]) -> _Units:
    """Rows that a cell spans stay together. The head is a unit only if it stands alone."""
    head, rows, edges, reach = head_of(table), table.rows, [], 0
    head = head if len(head) < len(rows) else ()
    for n in range(len(head), len(rows)):
        edges += [n] * (n >= reach)
        reach = max([reach, *(n + cell.rowspan for cell in rows[n])])
    edges.append(len(rows))

    def between(start: int, end: int) -> Passage:
        own = slice(edges[start], edges[end])
        return Passage(Table(head + rows[own]), (*(origins[:1] * (not start)), *origins[own]))

    def inside(unit: int, limit: int) -> Iterator[Piece]:
        # As text, with the head's words before the first row alone.
        for n in range(edges[unit] if unit else 0, edges[unit + 1]):
            yield from _each([Paragraph(cell.spans) for cell in rows[n]], origins[n : n + 1], limit)

    return _Units(len(edges) - 1, between, inside)


def _items(listed: blocks.List, origins: tuple[Origin, ...]) -> _Units:
    def inside(unit: int, limit: int) -> Iterator[Piece]:
        item = listed.items[unit]
        return _each([Paragraph((Span(item.number or ""),)), *item.blocks], origins, limit)

    def between(start: int, end: int) -> Passage:
        return Passage(replace(listed, items=listed.items[start:end]), origins)

    return _Units(len(listed.items), between, inside)


def _text(
    spans: Spans,
    make: Callable[[Spans], Block],
    origins: tuple[Origin, ...],
    limit: int,
    *breaks: re.Pattern[str],
) -> Iterator[Piece]:
    """At the first kind of break that will do."""
    text = _plain(spans)
    found = (each.end() for each in (breaks[0] if breaks else _CHARACTERS).finditer(text))
    edges = sorted({0, *found, len(text)})

    def between(start: int, end: int) -> Passage:
        return Passage(make(sliced(spans, edges[start], edges[end])), origins)

    def inside(unit: int, limit: int) -> Iterator[Piece]:
        own = sliced(spans, edges[unit], edges[unit + 1])
        if breaks[1:]:
            return _text(own, make, origins, limit, *breaks[1:])
        # It may be a short word with a very long link.
        return _text((Span(_plain(own)),), Paragraph, origins, limit)

    return _cut(_Units(len(edges) - 1, between, inside), limit)


def _plain(spans: Spans) -> str:
    return "".join(span.text for span in spans)
