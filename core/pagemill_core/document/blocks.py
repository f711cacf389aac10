"""The typed pieces of a page, whichever reader found them."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from pydantic import Field

from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import Spans
from pagemill_core.document.written import WrittenBlock

Role = Literal["caption", "footnote", "header", "footer", "quotation"]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Placed:
    bbox: Box | None = None
    confidence: float | None = None
    """From 0 to 1, where the block could be checked."""


@dataclass(frozen=True, slots=True)
class Heading(_Placed):
    level: int
    spans: Spans
    _: KW_ONLY
    size: float | None = None
    """Of its type, as a fraction of the page's longer side."""
    is_bookmarked: bool = False
    """Then its level is the PDF's own."""
    type: Literal["heading"] = "heading"


@dataclass(frozen=True, slots=True)
class Paragraph(_Placed):
    spans: Spans
    _: KW_ONLY
    type: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class Item:
    blocks: tuple["Block", ...]
    number: str | None = None
    """As printed: digits, then `.` or `)`. None for a bullet. Any other label is text."""
    bullet: Literal["-", "+", "*"] = "-"
    """What looks like a bullet may be a plus sign, or the mark of a footnote."""


@dataclass(frozen=True, slots=True)
class List(_Placed):
    items: tuple[Item, ...]
    loose: bool = False
    """Whether the items stand apart, as paragraphs do."""
    _: KW_ONLY
    type: Literal["list"] = "list"


@dataclass(frozen=True, slots=True)
class Cell:
    spans: Spans
    rowspan: int = 1
    colspan: int = 1
    header: bool = False


@dataclass(frozen=True, slots=True)
class Table(_Placed):
    rows: tuple[tuple[Cell, ...], ...]
    """As in HTML, a row lists the cells that start in it."""
    _: KW_ONLY
    type: Literal["table"] = "table"


@dataclass(frozen=True, slots=True)
class Code(_Placed):
    text: str
    language: str | None = None
    _: KW_ONLY
    type: Literal["code"] = "code"


@dataclass(frozen=True, slots=True)
class Formula(_Placed):
    latex: str
    _: KW_ONLY
    type: Literal["formula"] = "formula"


@dataclass(frozen=True, slots=True)
class Figure(_Placed):
    blocks: tuple["Block", ...] = ()
    """The model's account of it, which the page need not print."""
    image: str | None = None
    """The name of its crop, if one is stored."""
    _: KW_ONLY
    type: Literal["figure"] = "figure"


@dataclass(frozen=True, slots=True)
class Rule(_Placed):
    _: KW_ONLY
    type: Literal["rule"] = "rule"


@dataclass(frozen=True, slots=True)
class Group(_Placed):
    """Blocks that have one role together."""

    type: Role
    blocks: tuple["Block", ...]


Block = Annotated[
    WrittenBlock
    | Annotated[
        Heading | Paragraph | List | Table | Code | Formula | Figure | Rule | Group,
        Field(discriminator="type"),
    ],
    Field(union_mode="left_to_right"),
]
