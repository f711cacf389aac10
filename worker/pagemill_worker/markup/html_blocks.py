"""A tree of HTML to blocks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from string import ascii_lowercase

from pagemill_core.document.blocks import (
    Block,
    Cell,
    Figure,
    Group,
    Heading,
    Item,
    Paragraph,
    Rule,
    Table,
)
from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import LINE_BREAK, Link, Span, Spans
from pagemill_core.exports.markdown.links import is_web_address
from pagemill_core.exports.text import blocks_text
from pagemill_worker.markup.compose import (
    PRINTED_LABEL,
    as_one,
    code,
    labelled,
    placed,
    printed_list,
    tidy,
)
from pagemill_worker.markup.html_tree import BLOCK_TAGS, CODE_TAGS, HEADING_TAGS, STYLES
from pagemill_worker.markup.maths import formula, inline_formula
from pagemill_worker.markup.tree import Element, Node

Locate = Callable[[str], Box | None]
"""Finds a figure's box in the file name that the model made up for it."""

_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = ["x" * (number // 10) + _UNITS[number % 10] for number in range(1, 40)]
_LABELS = {"a": list(ascii_lowercase), "i": _ROMAN}
_PLAIN = Span("")
# A link that a reply gives once is repeated with each of its spans.
_MAX_URL = 2048
_MAX_TITLE = 512


def can_link_to(url: str) -> bool:
    return is_web_address(url) and len(url) <= _MAX_URL


def html_blocks(nodes: Iterable[Node], locate: Locate | None = None) -> list[Block]:
    """Only a figure that stands in no other block is located."""
    blocks: list[Block] = []
    for standalone, run in groupby(nodes, key=_stands_alone):
        if not standalone:
            blocks.append(Paragraph(html_spans(run)))
            continue
        for element in run:
            assert isinstance(element, Element)
            blocks += _element(element, locate)
    return placed(blocks)


def html_spans(nodes: Iterable[Node]) -> Spans:
    return tidy(_spans(nodes, _PLAIN))


def _element(element: Element, locate: Locate | None) -> list[Block]:
    children = element.children
    if element.blocks is not None:
        return list(element.blocks)
    match element.tag:
        case tag if tag in HEADING_TAGS:
            return [Heading(int(tag[1]), html_spans(children))]
        case "ul" | "ol":
            return [printed_list(_items(element))]
        case "table":
            return _table(element)
        case "pre":
            classes = (child.attributes.get("class", "") for child in element.elements())
            language = next(classes, "").partition("language-")[2].partition(" ")[0]
            return [code("".join(_verbatim(element)), language)]
        case "math":
            return [formula(element.own_text())]
        case "hr":
            return [Rule()]
        case "img":
            bbox = locate(element.attributes.get("src", "")) if locate else None
            return [Figure(tuple(html_blocks(children)), bbox=bbox)]
        case "caption" | "figcaption":
            return [as_one(html_blocks(children), "caption")]
        case "header" | "footer" | "footnote" as role:
            return [as_one(html_blocks(children), role)]
        case "blockquote":
            return [Group("quotation", tuple(html_blocks(children)))]
    return html_blocks(children, locate)


def _items(element: Element) -> Iterator[Item]:
    number, style = _count(element, "start"), element.attributes.get("type", "")
    for is_item, run in groupby(element.children, key=lambda node: _is(node, "li")):
        if not is_item:
            yield Item(tuple(html_blocks(run)))
            continue
        for li in run:
            assert isinstance(li, Element)
            number = _count(li, "value", number)
            # A list in the middle of an item does not cut its sentence in two.
            text = (" " if _is(node, "ul", "ol") else node for node in li.children)
            blocks = html_blocks([*text, *(n for n in li.children if _is(n, "ul", "ol"))])
            yield _numbered(blocks, number, style) if element.tag == "ol" else Item(tuple(blocks))
            number += 1


def _numbered(blocks: list[Block], number: int, style: str) -> Item:
    """An item counts only in digits, so a letter becomes part of its text."""
    labels, text = _LABELS.get(style.lower(), []), blocks_text(blocks[:1])
    if not text or not 0 < number <= len(labels) or PRINTED_LABEL.match(text):
        return Item(tuple(blocks), f"{number}.")
    label = labels[number - 1].upper() if style.isupper() else labels[number - 1]
    return Item(labelled([Span(f"{label}.")], blocks))


def _table(table: Element) -> list[Block]:
    rows: list[list[Cell]] = [[]]
    outside: list[Node] = []

    def collect(parent: Element, is_head: bool) -> None:
        for node in parent.children:
            if isinstance(node, Element) and node.tag in ("td", "th"):
                size = max(1, _count(node, "rowspan")), max(1, _count(node, "colspan"))
                rows[-1].append(Cell(html_spans(node.children), *size, is_head or node.tag == "th"))
            elif isinstance(node, Element) and node.tag in ("thead", "tbody", "tfoot", "tr"):
                if node.tag == "tr":
                    rows.append([])
                collect(node, is_head if node.tag == "tr" else node.tag == "thead")
            else:
                outside.extend((node, " "))

    collect(table, is_head=False)
    # An empty row still counts for the cells that span it, but the first is only a start.
    return [*html_blocks(outside), Table(tuple(map(tuple, rows if rows[0] else rows[1:])))]


def _spans(nodes: Iterable[Node], look: Span) -> Iterator[Span]:
    """`look` has the kind, the styles and the link that the elements around give to text."""
    for node in nodes:
        if isinstance(node, str):
            yield Span(node, look.kind, look.styles, look.link)
        elif node.blocks is not None:
            for line in blocks_text(node.blocks).splitlines():
                yield from (LINE_BREAK, Span(line), LINE_BREAK)
        elif node.tag == "br":
            yield LINE_BREAK
        elif node.tag == "math":
            yield replace(inline_formula(node.own_text()), styles=look.styles, link=look.link)
        elif node.tag in ("img", "td", "th"):
            yield from _spans((" ", *node.children, " "), look)
        elif node.tag in BLOCK_TAGS:
            yield from (LINE_BREAK, *_spans(node.children, look), LINE_BREAK)
        else:
            yield from _spans(node.children, _look_inside(node, look))


def _look_inside(element: Element, look: Span) -> Span:
    if (style := STYLES.get(element.tag)) and style not in look.styles:
        return Span("", look.kind, (*look.styles, style), look.link)
    if element.tag == "a" and can_link_to(url := element.attributes.get("href", "")):
        return replace(look, link=Link(url, element.attributes.get("title", "")[:_MAX_TITLE]))
    return replace(look, kind="code") if element.tag in CODE_TAGS else look


def _is(node: Node, *tags: str) -> bool:
    return isinstance(node, Element) and node.tag in tags


def _stands_alone(node: Node) -> bool:
    if isinstance(node, str):
        return False
    if node.tag == "math":
        return node.attributes.get("display") == "block"
    return node.tag in BLOCK_TAGS or node.tag in ("img", "header", "footer", "footnote")


def _count(element: Element, attribute: str, default: int = 1) -> int:
    value = element.attributes.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 9 else default


def _verbatim(element: Element) -> Iterator[str]:
    for child in element.children:
        yield from (child,) if isinstance(child, str) else _verbatim(child)
    if element.tag in BLOCK_TAGS or element.tag == "br":
        yield "\n"
