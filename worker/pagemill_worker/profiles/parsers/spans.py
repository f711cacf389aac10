"""A run of text with formulas and simple styling, written as markdown or as HTML."""

import html
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from pagemill_core.exports.markdown.escape import escape_inline, printable

STYLE_TAGS = ("b", "strong", "i", "em", "u", "s", "del", "mark", "sup", "sub", "code")
"""The inline HTML that a page may hold, always without attributes and always closed."""


class Span(NamedTuple):
    kind: Literal["text", "markup"]
    """Markup, such as a formula or a tag, is already safe and is written as it is."""
    content: str


def as_markdown(spans: Iterable[Span]) -> str:
    return "".join(escape_inline(text) if kind == "text" else text for kind, text in merged(spans))


def as_html(spans: Iterable[Span]) -> str:
    runs = list(merged(spans))
    # A price stays readable unless there is a second dollar sign to make a formula with.
    dollar = "&#36;" if sum(run.content.count("$") for run in runs) > 1 else "$"
    return "".join(
        html.escape(text, quote=False).replace("$", dollar) if kind == "text" else text
        for kind, text in runs
    )


def merged(spans: Iterable[Span]) -> Iterator[Span]:
    """Escaping looks at a character's neighbours, so it must see them together."""
    for kind, run in groupby((span for span in spans if span.content), key=lambda span: span.kind):
        # Side by side, two formulas would read as the `$$` that opens a third.
        parts: list[str] = []
        for span in run:
            touching = kind == "markup" and parts and parts[-1][-1] == span.content[0] == "$"
            parts.append(" " + span.content if touching else span.content)
        yield Span(kind, printable("".join(parts)))
