"""The typed pieces of a page, whichever model read it."""

from dataclasses import dataclass
from typing import Literal

BlockType = Literal[
    "heading",
    "text",
    "list",
    "table",
    "formula",
    "code",
    "figure",
    "caption",
    "footnote",
    "header",
    "footer",
]

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright page."""

WHOLE_PAGE: Box = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, slots=True)
class Block:
    type: BlockType
    markdown: str
    bbox: Box | None = None
