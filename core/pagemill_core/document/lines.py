"""Where a page's words lie. Lines belong to the page, since most models place no block."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import Spans


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    bbox: Box
    confidence: float | None = None
    """From 0 to 1. None for a PDF's own text, which nobody had to read."""
    spans: Annotated[Spans, Field(exclude=True)] = ()
    """Unless it is plain text. They go into the blocks, and are not stored here."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Much quicker than a dataclass's own way, and every word leaves a decoding process so."""
        return Word, (self.text, self.bbox, self.confidence, self.spans)


@dataclass(frozen=True, slots=True)
class Line:
    """A run of text on one baseline, with no gap as wide as a gutter or a table's column."""

    text: str
    bbox: Box
    words: tuple[Word, ...]
    source: Literal["text_layer", "line_reader"]
    confidence: float | None = None
    bold: bool | None = None
    """None where the source does not tell."""
    latex: str | None = None
    """Where the line is a displayed equation."""
    rotation: int = 0
    """The clockwise degrees that would turn this line upright."""

    def __reduce__(self) -> tuple[Any, ...]:
        facts = self.source, self.confidence, self.bold, self.latex, self.rotation
        return Line, (self.text, self.bbox, self.words, *facts)


@dataclass(frozen=True, slots=True)
class PlacedLine:
    """Words of the page's blocks, as they were read, laid along the line on which they stand."""

    block: int
    bbox: Box
    words: tuple[Word, ...]
    rotation: int = 0
    is_own: bool = False
    """The PDF has sound text of its own there."""
