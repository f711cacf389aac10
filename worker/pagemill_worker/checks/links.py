"""Gives a model's reading the PDF's links, which no picture of the page shows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box, holds, middle
from pagemill_core.document.spans import Link, Span, Spans, sliced
from pagemill_worker.checks.alignment import Alignment
from pagemill_worker.checks.passages import with_each_span
from pagemill_worker.checks.symbols import FREE, Token


def linked(
    aligned: Alignment, blocks: Sequence[Block], links: Sequence[tuple[Box, Link]]
) -> tuple[Block, ...]:
    """`blocks` hold the very spans that were aligned."""
    labels: dict[int, list[tuple[int, int, Link]]] = defaultdict(list)
    for box, link in links:
        ends: dict[int, list[int]] = defaultdict(list)
        for token in _read_in(aligned, box):
            span, start = aligned.passages[token.text].span_at(token.start)
            if span.kind != "latex" and not span.link:
                ends[id(span)] += start, start + token.end - token.start
        for key, offsets in ends.items():
            labels[key].append((min(offsets), max(offsets), link))

    def split(span: Span) -> Spans:
        parts: Spans = ()
        done = 0
        for start, end, link in sorted(labels.get(id(span), ()), key=lambda label: label[:2]):
            if start >= done:
                parts += (
                    *sliced((span,), done, start),
                    replace(span, text=span.text[start:end], link=link),
                )
                done = end
        return parts + sliced((span,), done) if parts else (span,)

    return with_each_span(blocks, split) if labels else tuple(blocks)


def _read_in(aligned: Alignment, box: Box) -> set[Token]:
    """The reading's words that stand for the page's words in the box."""
    page = aligned.page
    lines = (n for n, line in enumerate(aligned.lines) if box[1] < middle(line.bbox)[1] < box[3])
    own = {page.token_at[position] for line in lines for position in page.of_text(line)}
    partners = (page.partner[t.position] for t in own if holds(box, middle(aligned.word(t).bbox)))
    return {aligned.read.token_at[partner] for partner in partners if partner != FREE}
