"""A run of text with formulas and simple styling, written as markdown or as HTML."""

import html
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from pagemill_worker.markdown.escape import escape_inline, printable


class Span(NamedTuple):
    kind: Literal["text", "markup"]
    """Markup is a formula or an inline tag, already safe in markdown."""
    content: str


def as_markdown(spans: Iterable[Span]) -> str:
    return "".join(escape_inline(text) if kind == "text" else text for kind, text in _merged(spans))


def as_html(spans: Iterable[Span]) -> str:
    return "".join(
        html.escape(text, quote=False) if kind == "text" else text for kind, text in _merged(spans)
    )


def _merged(spans: Iterable[Span]) -> Iterator[Span]:
    """Escaping looks at a character's neighbours, so it must see them together."""
    for kind, run in groupby(spans, key=lambda span: span.kind):
        yield Span(kind, printable("".join(span.content for span in run)))
