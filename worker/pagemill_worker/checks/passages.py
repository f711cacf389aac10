"""What a reading says that the page prints: its paragraphs, headings, cells and formulas."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import chain
from typing import Any

from pagemill_core.document import blocks
from pagemill_core.document.spans import Span, Spans
from pagemill_core.exports.text import block_text

_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{[a-zA-Z*]+\}(?:\s*\{[lcr| ]+\})?")
_COMMAND = re.compile(r"\\([a-zA-Z]+)")
_PRINTED_COMMANDS = {
    **{name: name for name in "sin cos tan cot sec csc log ln exp lim max min sup inf det".split()},  # noqa: SIM905
    **{
        unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}


@dataclass(frozen=True, slots=True)
class GridPlace:
    table: int
    """Tells the tables of a page apart."""
    row: int | None
    """None for a cell that spans several, as with `column`."""
    column: int | None


@dataclass(frozen=True, slots=True)
class Passage:
    block: int
    """The index of the page's block that holds it."""
    spans: Spans
    cell: GridPlace | None = None
    in_figure: bool = False
    """Then it may be the model's own account, which the page need not print."""
    is_verbatim: bool = True
    """Whether `spans` are the block's own, so that to change them is to change the block."""

    @property
    def text(self) -> str:
        """Spans are set apart, so that a raised digit does not join the number before it."""
        return " ".join(self.printed)

    @property
    def printed(self) -> list[str]:
        """For each span."""
        return [_printed(span) for span in self.spans]

    @property
    def is_formula(self) -> bool:
        return all(span.kind == "latex" for span in self.spans)

    def span_at(self, offset: int) -> tuple[Span, int]:
        """The span in which that offset of `text` lies, and the offset within it."""
        for span in self.spans:
            if offset <= (length := len(_printed(span))):
                break
            offset -= length + 1
        return span, offset


def passages(page: Sequence[blocks.Block]) -> list[Passage]:
    return [passage for index, block in enumerate(page) for passage in _within(block, index)]


def with_each_span(
    page: Sequence[blocks.Block], change: Callable[[Span], Spans]
) -> tuple[blocks.Block, ...]:
    def changed(node: Any) -> Any:
        if isinstance(node, tuple):
            parts = (change(part) if isinstance(part, Span) else [changed(part)] for part in node)
            return tuple(chain.from_iterable(parts))
        if is_dataclass(node) and not isinstance(node, type):
            return replace(node, **{f.name: changed(getattr(node, f.name)) for f in fields(node)})
        return node

    return tuple(map(changed, page))


def _within(block: blocks.Block, index: int) -> Iterator[Passage]:
    match block:
        case blocks.Paragraph() | blocks.Heading():
            yield Passage(index, block.spans)
        case blocks.Formula():
            yield Passage(index, (Span(block.latex, "latex"),), is_verbatim=False)
        case blocks.Table():
            yield from (Passage(index, cell.spans, place) for cell, place in _grid(block))
        case blocks.List():
            for item in block.items:
                if item.number:
                    yield Passage(index, (Span(item.number),), is_verbatim=False)
                yield from (passage for inner in item.blocks for passage in _within(inner, index))
        case blocks.Group():
            yield from (passage for inner in block.blocks for passage in _within(inner, index))
        case blocks.Figure():
            for inner in block.blocks:
                yield from (replace(passage, in_figure=True) for passage in _within(inner, index))
        case _:
            yield Passage(index, (Span(block_text(block), "code"),), is_verbatim=False)


def _grid(table: blocks.Table) -> Iterator[tuple[blocks.Cell, GridPlace]]:
    taken_until: dict[int, tuple[int, int]] = {}
    for row, cells in enumerate(table.rows):
        column = 0
        for cell in cells:
            while (above := taken_until.get(column)) and above[0] > row:
                column = above[1]
            own_row, own_column = cell.rowspan == 1, cell.colspan == 1
            yield (
                cell,
                GridPlace(id(table), row if own_row else None, column if own_column else None),
            )
            taken_until[column] = row + cell.rowspan, column + max(cell.colspan, 1)
            column = taken_until[column][1]


def _printed(span: Span) -> str:
    if span.kind != "latex":
        return span.text
    return _COMMAND.sub(
        lambda command: _PRINTED_COMMANDS.get(command[1].lower().removeprefix("var"), " "),
        _ENVIRONMENT.sub(" ", span.text).replace("{,}", ","),
    )
