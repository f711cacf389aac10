"""A block's inline content. It holds no markup: each export writes its own."""

from dataclasses import dataclass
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
