"""What reading a page comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pagemill_core.document.blocks import Block
from pagemill_core.errors import PageError
from pagemill_worker.decoding.interface import Size
from pagemill_worker.model_client.meter import Stage, Usage

Method = Literal["model", "text_layer", "blank"]
PageWarning = Literal["fallback", "disagrees", "shortened"]


@dataclass(frozen=True, slots=True, kw_only=True)
class PageOutcome:
    blocks: tuple[Block, ...] = field(default=(), repr=False)
    markdown: str = field(default="", repr=False)
    """With an error, what could be saved."""
    error: PageError | None = None
    retry_later: bool = False
    """The error came from a healthy server and attempts remain: back off, then read again."""
    method: Method = "model"
    warnings: tuple[PageWarning, ...] = ()
    attempts: int = 0
    """In total, earlier calls included. A page read in parts counts its most tried part."""
    rotation: int = 0
    agreement: float | None = None
    original_size: Size | None = None
    """None when the page could not be rendered."""
    sent_size: Size | None = None
    """Of the image sent, or of the page at its tiles' scale; None if the model was not asked."""
    usage: Usage = field(default_factory=Usage)
    """Of this call alone."""
    figures: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """JPEG crops by name; the markdown links to `figures/NAME`."""
    stage_seconds: Mapping[Stage, float] = field(default_factory=dict)
