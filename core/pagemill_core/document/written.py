"""A block as users get it. Of a page that an earlier release stored, no more is known."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from pagemill_core.document.boxes import Box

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

OMITTED_IF_NULL = Field(exclude_if=lambda value: value is None)


@dataclass(frozen=True, slots=True)
class WrittenCell:
    """Rows and columns count from 0."""

    row: int
    column: int
    rowspan: int
    colspan: int
    header: bool
    text: str


@dataclass(frozen=True, slots=True)
class WrittenBlock:
    """A heading also has `level`, a table `cells`, and code that names one a `language`."""

    type: BlockType
    markdown: str
    bbox: Box | None = None
    confidence: Annotated[float | None, OMITTED_IF_NULL] = None
    level: Annotated[int | None, OMITTED_IF_NULL] = None
    cells: Annotated[tuple[WrittenCell, ...] | None, OMITTED_IF_NULL] = None
    language: Annotated[str | None, OMITTED_IF_NULL] = None
