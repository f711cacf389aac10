"""One page: what it says, where its words lie, and what the checks found."""

from dataclasses import dataclass
from typing import Literal

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line, PlacedLine

VERSION = 2
"""Raise it when a page may hold what the last release cannot read. Version 1 had no types."""

CheckedBy = Literal["text_layer", "sample", "full"]

DISAGREES = "disagrees"
CORRECTED = "corrected"
UNREADABLE = "unreadable"
HIDDEN = "hidden"


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    detail: str
    """A sentence of ours. It quotes nothing from the page."""
    bbox: Box | None = None
    read: str | None = None
    """What the model read there."""
    expected: str | None = None
    """What the text layer or the second reader has there."""

    @property
    def is_warning(self) -> bool:
        """Whether it calls for a person."""
        return self.code not in (CORRECTED, HIDDEN)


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
    checked_by: CheckedBy | None = None
    """None when nothing could check the reading."""
    confidence: float | None = None
    """From 0 to 1."""
    omits_headers_footers: bool = False
    placed: tuple[PlacedLine, ...] = ()
    """Only if the job's exports need them. They are stored with `lines`."""

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(finding.code for finding in self.findings if finding.is_warning))

    @property
    def is_contradicted(self) -> bool:
        """By the text layer or the second reader, so that another reading may be better."""
        return DISAGREES in self.warnings

    def omits(self, block: Block) -> bool:
        """Whether the block is left out of the running text."""
        return self.omits_headers_footers and block.type in ("header", "footer")
