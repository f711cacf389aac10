"""One page: what it says, where its words lie, and what the checks found."""

from dataclasses import dataclass

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line

VERSION = 2
"""Raise it when a page may hold what the last release cannot read. Version 1 had no types."""


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    detail: str
    bbox: Box | None = None
    read: str | None = None
    expected: str | None = None


@dataclass(frozen=True, slots=True)
class Page:
    blocks: tuple[Block, ...] = ()
    """In reading order."""
    size: tuple[int, int] | None = None
    """Upright, in pixels; a PDF's page counts at 200 DPI. None if it could not be drawn."""
    rotation: int = 0
    """Clockwise degrees applied to turn the page upright."""
    lines: tuple[Line, ...] = ()
    """Stored apart, and read back only for those who ask for them."""
    findings: tuple[Finding, ...] = ()
    omits_headers_footers: bool = False

    def omits(self, block: Block) -> bool:
        """Whether the block is left out of the running text."""
        return self.omits_headers_footers and block.type in ("header", "footer")
