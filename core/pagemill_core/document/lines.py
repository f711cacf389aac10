"""Where a page's words lie. Lines belong to the page, since most models place no block."""

from dataclasses import dataclass
from typing import Literal

from pagemill_core.document.boxes import Box


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    bbox: Box
    confidence: float | None = None
    """From 0 to 1. None for a PDF's own text, which nobody had to read."""


@dataclass(frozen=True, slots=True)
class Line:
    """A run of text on one baseline, with no gap as wide as a gutter or a table's column."""

    text: str
    bbox: Box
    words: tuple[Word, ...]
    source: Literal["text_layer", "line_reader"]
    confidence: float | None = None
