"""A model's HTML to a tree.

`html.parser` would swallow a page's literal `<WORDS>` and the `a<b` of a formula. Here only a
well-formed tag of the kind that models write is markup, and everything else is text.
"""

import re
from collections.abc import Callable, Iterable

from pagemill_core.document.spans import Style
from pagemill_core.exports.markdown.inline import TAGS
from pagemill_worker.markup.references import resolve_references
from pagemill_worker.markup.tree import Element, Node, TreeBuilder

STYLES: dict[str, Style] = {
    **{tag: style for style, tag in TAGS.items()},
    "strong": "bold",
    "em": "italic",
    "cite": "italic",
    "var": "italic",
    "del": "strike",
    "strike": "strike",
    "ins": "underline",
}
CODE_TAGS = ("code", "kbd", "samp", "tt")
HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
TABLE_TAGS = ("table", "caption", "colgroup", "thead", "tbody", "tfoot", "tr", "td", "th")
BLOCK_TAGS = frozenset(
    {
        *(*HEADING_TAGS, *TABLE_TAGS),
        *("html", "body", "section", "div", "center", "p", "blockquote", "pre", "hr"),
        *("figure", "figcaption", "ul", "ol", "li", "dl", "dt", "dd", "details", "summary"),
    }
)
VOID_TAGS = ("br", "hr", "img", "input", "col")
_OTHER_TAGS = ("a", "span", "font", "big", "abbr", "label", "chem", "math")
_NAME = "|".join(sorted({*BLOCK_TAGS, *STYLES, *CODE_TAGS, *VOID_TAGS, *_OTHER_TAGS}))

_VALUE = r""""[^"<]*+"|'[^'<]*+'|[^\s"'<>]++"""
ATTRIBUTES = rf"(?:\s++(?:[A-Za-z-]++=(?:{_VALUE})|checked|disabled|border|nowrap|open))*+\s*+/?"
TAG = rf"<(?:(?P<opens>{_NAME})(?P<attributes>{ATTRIBUTES})|/(?P<closes>{_NAME}))>"
_ATTRIBUTE = re.compile(rf"(?<=\s)([A-Za-z-]++)(?:=({_VALUE}))?")
_TOKEN = re.compile(
    rf"""
      <math(?P<style>{ATTRIBUTES})>(?P<latex>(?:[^<]++|<(?!/[a-z]++>|math\b))*+)(?:</math>)?
    | (?P<tag>{TAG})
    | <(?:/[a-z0-9]{{0,10}}|(?:div|td|th)[ ](?:data|colspan|rowspan)[\w ="-]{{0,60}})\Z  # cut off
    """,
    re.VERBOSE,
)
_WHITE_SPACE = re.compile(r"[ \t\n]+")

_CELLS = ("td", "th")
_ENDS_OPEN = {
    "td": (_CELLS, ("table",)),
    "th": (_CELLS, ("table",)),
    "tr": (("tr",), ("table",)),
    "li": (("li",), ("ul", "ol")),
    "p": (("p",), BLOCK_TAGS),
}
"""Closing tags that HTML lets one omit: what each opening tag ends, and how far out it looks."""


def parse_html(
    source: str, read_text: Callable[[str], Iterable[Node]] = lambda text: (text,)
) -> Element:
    """`read_text` reads what stands between the tags, where some models put `$` formulas."""
    tree, position = TreeBuilder(), 0

    def add_text(text: str) -> None:
        if text and tree.is_open("pre"):
            tree.add(resolve_references(text))
        elif text:
            tree.current.children += read_text(_WHITE_SPACE.sub(" ", resolve_references(text)))

    for token in _TOKEN.finditer(source):
        add_text(source[position : token.start()])
        position = token.end()
        if token["tag"]:
            add_tag(tree, token)
        elif token["latex"]:
            latex = resolve_references(token["latex"])
            tree.add(Element("math", _attributes(token["style"]), [latex]))
    add_text(source[position:])
    return tree.root


def add_tag(tree: TreeBuilder, tag: re.Match[str]) -> None:
    """For a match of `TAG`. A `div` with a `data-label` is a region, and a child of the root."""
    if tag["closes"]:
        if not tree.close((tag["closes"],), within=("table",)):
            tree.add(" ")
        return
    element = Element(tag["opens"], _attributes(tag["attributes"]))
    if element.tag in VOID_TAGS:
        element.children.append(_stand_in(element.attributes))
        tree.add(element)
        return
    if "data-label" in element.attributes:
        tree.close_all()
    elif element.tag in _ENDS_OPEN:
        tree.close(*_ENDS_OPEN[element.tag])
    tree.open(element)


def _stand_in(attributes: dict[str, str]) -> str:
    """The text of an image, or of a form's field."""
    if attributes.get("type") in ("checkbox", "radio"):
        return "☑" if "checked" in attributes else "☐"
    return attributes.get("alt") or attributes.get("value", "")


def _attributes(source: str) -> dict[str, str]:
    return {
        name.lower(): resolve_references(value[1:-1] if value[:1] in "\"'" else value)
        for name, value in _ATTRIBUTE.findall(source)
    }
