"""A tree of HTML to blocks. No tag or attribute is copied: everything is written afresh."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.markdown.escape import escape_text
from pagemill_worker.profiles.parsers.compose import (
    Item,
    as_one,
    code_block,
    heading,
    item_list,
    lettered,
    paragraph,
    placed,
)
from pagemill_worker.profiles.parsers.html_tree import BLOCK_TAGS, HEADING_TAGS
from pagemill_worker.profiles.parsers.maths import display_maths, inline_maths
from pagemill_worker.profiles.parsers.spans import STYLE_TAGS, Span, as_markdown
from pagemill_worker.profiles.parsers.tables import Cell, table_markdown
from pagemill_worker.profiles.parsers.tree import Element

Node = Element | str

_WHITE_SPACE = re.compile(r"[ \t\n]+")
_LINE_BREAK = Span("text", "\n")


def _literal(text: str) -> list[Span]:
    return [Span("text", text)]


@dataclass(frozen=True, slots=True)
class HtmlReader:
    read_text: Callable[[str], list[Span]] = _literal
    """Reads what stands between the tags, where some models put `$` formulas."""

    def blocks(self, nodes: Iterable[Node]) -> list[WrittenBlock]:
        blocks: list[WrittenBlock] = []
        for standalone, run in groupby(nodes, key=_stands_alone):
            if not standalone:
                lines = paragraph(self._spans(run)).split("\n")
                blocks.append(WrittenBlock("text", "  \n".join(filter(None, lines))))
                continue
            for element in run:
                assert isinstance(element, Element)
                blocks += self._element(element)
        return placed(blocks)

    def _element(self, element: Element) -> list[WrittenBlock]:
        match element.tag:
            case tag if tag in HEADING_TAGS:
                title = as_markdown(self._spans(element.children))
                return [WrittenBlock("heading", heading(int(tag[1]), title))]
            case "ul" | "ol":
                return [WrittenBlock("list", self._list(element))]
            case "table":
                return self._table(element)
            case "pre":
                return [WrittenBlock("code", code_block("".join(_verbatim(element))))]
            case "math":
                return [WrittenBlock("formula", display_maths(element.own_text()))]
            case "img":
                return [WrittenBlock("figure", escape_text(element.attributes.get("alt", "")))]
            case "caption" | "figcaption":
                return [as_one(self.blocks(element.children), "caption")]
        return self.blocks(element.children)

    def _list(self, element: Element) -> str:
        number = _count(element, "start")
        items: list[Item] = []
        for is_item, run in groupby(element.children, key=lambda node: _is(node, "li")):
            if not is_item:
                items.append(self._item(list(run), None))
                continue
            for li in run:
                assert isinstance(li, Element)
                number = _count(li, "value", number)
                item = self._item(li.children, number if element.tag == "ol" else None)
                items.append(lettered(item, element.attributes.get("type", "")))
                number += 1
        return item_list(items)

    def _item(self, children: list[Node], number: int | None) -> Item:
        nested = [node for node in children if isinstance(node, Element) and _is(node, "ul", "ol")]
        spans = self._spans(" " if _is(node, "ul", "ol") else node for node in children)
        return Item(spans, number, map(self._list, nested))

    def _table(self, table: Element) -> list[WrittenBlock]:
        rows: list[list[Cell]] = [[]]
        outside: list[Node] = []
        self._collect(table, rows, outside)
        # An empty row still counts for the cells that span it, but the first is only a start.
        grid = rows if rows[0] else rows[1:]
        return [*self.blocks(outside), WrittenBlock("table", table_markdown(grid))]

    def _collect(self, parent: Element, rows: list[list[Cell]], outside: list[Node]) -> None:
        for node in parent.children:
            if isinstance(node, Element) and node.tag in ("td", "th"):
                spans = tuple(self._spans(node.children))
                size = _count(node, "rowspan"), _count(node, "colspan")
                rows[-1].append(Cell(spans, *size, header=node.tag == "th"))
            elif isinstance(node, Element) and node.tag in ("thead", "tbody", "tfoot", "tr"):
                if node.tag == "tr":
                    rows.append([])
                self._collect(node, rows, outside)
            else:
                outside += (node, " ")

    def _spans(self, nodes: Iterable[Node]) -> list[Span]:
        spans: list[Span] = []
        for node in nodes:
            if isinstance(node, str):
                spans += self.read_text(_WHITE_SPACE.sub(" ", node))
            else:
                spans += self._inline(node)
        return spans

    def _inline(self, element: Element) -> list[Span]:
        tag, attributes = element.tag, element.attributes
        match tag:
            case "br":
                return [_LINE_BREAK]
            case "math":
                return [Span("markup", inline_maths(element.own_text()))]
            case "img":
                return [Span("text", f" {attributes.get('alt', '')} ")]
            case "input" if attributes.get("type") in ("checkbox", "radio"):
                return [Span("text", "☑" if "checked" in attributes else "☐")]
            case "input":
                return [Span("text", attributes.get("value", ""))]
        spans = self._spans(element.children)
        if tag in ("td", "th"):
            return [*spans, Span("text", " ")]
        if tag in BLOCK_TAGS:
            return [_LINE_BREAK, *spans, _LINE_BREAK]
        return _styled(tag, spans) if tag in STYLE_TAGS else spans


def _styled(tag: str, spans: list[Span]) -> list[Span]:
    """Line breaks at the edges go outside: a tag alone on its line would open an HTML block."""
    filled = [index for index, span in enumerate(spans) if span.content.strip()]
    if not filled:
        return spans
    start, end = filled[0], filled[-1] + 1
    opening, closing = Span("markup", f"<{tag}>"), Span("markup", f"</{tag}>")
    return [*spans[:start], opening, *spans[start:end], closing, *spans[end:]]


def _is(node: Node, *tags: str) -> bool:
    return isinstance(node, Element) and node.tag in tags


def _stands_alone(node: Node) -> bool:
    if isinstance(node, str):
        return False
    if node.tag == "math":
        return node.attributes.get("display") == "block"
    return node.tag in BLOCK_TAGS or node.tag == "img"


def _count(element: Element, attribute: str, default: int = 1) -> int:
    value = element.attributes.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 9 else default


def _verbatim(element: Element) -> Iterator[str]:
    yield "\n" if element.tag == "br" else element.attributes.get("alt", "")
    for child in element.children:
        yield from (child,) if isinstance(child, str) else _verbatim(child)
    if element.tag in BLOCK_TAGS:
        yield "\n"
