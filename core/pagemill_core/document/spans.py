"""A block's inline content. It holds no markup: each export writes its own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Style = Literal[
    "bold", "italic", "strike", "underline", "highlight", "small", "superscript", "subscript"
]


@dataclass(frozen=True, slots=True)
class Link:
    url: str
    title: str = ""


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    """A newline in plain text is only where the line wrapped."""
    kind: Literal["text", "code", "latex", "break"] = "text"
    styles: tuple[Style, ...] = ()
    link: Link | None = None


Spans = tuple[Span, ...]

LINE_BREAK = Span("\n", "break")
"""A break that means something, as between the lines of an address."""


def sliced(spans: Spans, start: int, end: int | None = None) -> Spans:
    """As their text would be by `[start:end]`."""
    start, end, _ = slice(start, end).indices(sum(len(span.text) for span in spans))
    kept = []
    for span in spans:
        if text := span.text[max(start, 0) : max(end, 0)]:
            kept.append(replace(span, text=text))
        start, end = start - len(span.text), end - len(span.text)
    return tuple(kept)


def space_between(before: Span, after: Span) -> Span:
    """It is set as both are, so that it breaks no emphasis, link or code."""
    return Span(
        " ",
        "code" if before.kind == after.kind == "code" else "text",
        tuple(style for style in before.styles if style in after.styles),
        before.link if before.link == after.link else None,
    )


def coalesced(spans: Iterable[Span]) -> Spans:
    """With one span for each stretch that is set alike."""
    kept: list[Span] = []
    for span in spans:
        last = kept[-1] if kept and span.kind in ("text", "code") else None
        if last and (last.kind, last.styles, last.link) == (span.kind, span.styles, span.link):
            kept[-1] = Span(last.text + span.text, span.kind, span.styles, span.link)
        else:
            kept.append(span)
    return tuple(kept)


def unemphasised(spans: Spans) -> Spans:
    """For a heading, whose weight is that of its level."""
    emphasis = ("bold", "italic")
    return coalesced(
        replace(span, styles=tuple(style for style in span.styles if style not in emphasis))
        for span in spans
    )
