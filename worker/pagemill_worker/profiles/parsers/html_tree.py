"""A model's HTML to a tree.

`html.parser` would swallow a page's literal `<WORDS>` and the `a<b` of a formula. Here only a
well-formed tag of the kind that models write is markup, and everything else is text.
"""

import re

from pagemill_worker.profiles.parsers.references import resolve_references
from pagemill_worker.profiles.parsers.spans import STYLE_TAGS
from pagemill_worker.profiles.parsers.tree import Element, TreeBuilder

HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
BLOCK_TAGS = frozenset(
    {
        *HEADING_TAGS,
        *("html", "body", "section", "div", "center", "p", "blockquote", "pre", "hr"),
        *("figure", "figcaption", "ul", "ol", "li", "dl", "dt", "dd"),
        *("table", "caption", "colgroup", "thead", "tbody", "tfoot", "tr", "td", "th"),
    }
)
_VOID_TAGS = ("br", "hr", "img", "input", "col")
_OTHER_TAGS = ("a", "span", "font", "small", "big", "label", "chem", "math")
_NAME = "|".join(sorted({*BLOCK_TAGS, *STYLE_TAGS, *_VOID_TAGS, *_OTHER_TAGS}))

_VALUE = r""""[^"<]*+"|'[^'<]*+'|[^\s"'<>]++"""
ATTRIBUTES = rf"(?:\s++(?:[A-Za-z-]++=(?:{_VALUE})|checked|disabled|border|nowrap))*+\s*+/?"
_ATTRIBUTE = re.compile(rf"(?<=\s)([A-Za-z-]++)(?:=({_VALUE}))?")
_TOKEN = re.compile(
    rf"""<(?:
        math(?P<style>{ATTRIBUTES})>(?P<latex>(?:[^<]++|<(?!/[a-z]++>|math\b))*+)(?:</math>)?
      | (?P<opens>{_NAME})(?P<attributes>{ATTRIBUTES})>
      | /(?P<closes>{_NAME})>
      | (?:/[a-z0-9]{{0,10}}|(?:div|td|th)[ ](?:data|colspan|rowspan)[\w ="-]{{0,60}})\Z  # cut off
    )""",
    re.VERBOSE,
)

_CELLS = ("td", "th")
_ENDS_OPEN = {
    "td": (_CELLS, ("table",)),
    "th": (_CELLS, ("table",)),
    "tr": (("tr",), ("table",)),
    "li": (("li",), ("ul", "ol")),
    "p": (("p",), BLOCK_TAGS),
}
"""Closing tags that HTML lets one omit: what each opening tag ends, and how far out it looks."""


def parse_html(source: str) -> Element:
    """A `div` with a `data-label` is a region of the page, and always a child of the root."""
    tree, position = TreeBuilder(), 0
    for token in _TOKEN.finditer(source):
        tree.add(resolve_references(source[position : token.start()]))
        position = token.end()
        if token["opens"]:
            _open(tree, Element(token["opens"], _attributes(token["attributes"])))
        elif token["closes"]:
            if not tree.close((token["closes"],), within=("table",)):
                tree.add(" ")
        elif token["latex"]:
            latex = resolve_references(token["latex"])
            tree.add(Element("math", _attributes(token["style"]), [latex]))
    tree.add(resolve_references(source[position:]))
    return tree.root


def _open(tree: TreeBuilder, element: Element) -> None:
    if element.tag in _VOID_TAGS:
        tree.add(element)
        return
    if "data-label" in element.attributes:
        tree.close_all()
    elif element.tag in _ENDS_OPEN:
        tree.close(*_ENDS_OPEN[element.tag])
    tree.open(element)


def _attributes(source: str) -> dict[str, str]:
    return {
        name.lower(): resolve_references(value[1:-1] if value[:1] in "\"'" else value)
        for name, value in _ATTRIBUTE.findall(source)
    }
