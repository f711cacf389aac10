"""What layout starts from: lines found by OCR or in a PDF's text layer."""

from dataclasses import dataclass

from pagemill_core.document.boxes import Box


@dataclass(frozen=True, slots=True)
class TextLine:
    """A run of text on one baseline, with no gap as wide as a gutter or a table's column."""

    text: str
    bbox: Box
    bold: bool = False
    formula: str | None = None
    """The line as LaTeX, used in place of `text` where the line stands on its own."""
