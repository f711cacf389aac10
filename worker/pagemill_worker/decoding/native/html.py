"""A web page as a browser shows it, without its scripts. Nothing that it links to is fetched."""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import pybase64
from lxml import etree

from pagemill_core.errors import TooLarge
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.members import Member
from pagemill_worker.decoding.native.file import MOST_TEXT_BYTES, NativeFile, decoded, read_bytes
from pagemill_worker.decoding.native.packages import Xml
from pagemill_worker.markup.html_tree import CODE_TAGS, HEADING_TAGS, STYLES
from pagemill_worker.markup.tree import MAX_DEPTH, Element, Node

FindFile = Callable[[str], Member | None]
"""From an address to its file, if that came with the page."""

_UNSHOWN = {"head", "title", "script", "style", "template", "noscript", "datalist", "rp", "desc"}
_BLOCKS = {*HEADING_TAGS, "ul", "ol", "li", "pre", "blockquote", "caption", "figcaption", "hr"}
_GRID = {"table", "tr", "td", "th"}
_INLINE = {*STYLES, *CODE_TAGS, "a"}
# Real pages nest these dozens deep. Each only starts a new block, and so needs no element.
_DIVISIONS = {
    *("p", "div", "section", "article", "aside", "main", "nav", "header", "footer", "address"),
    *("figure", "dl", "dt", "dd", "details", "summary", "center", "form", "fieldset", "legend"),
}
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*all", re.I)
_LOOKS = {
    "s": re.compile(r"line-through", re.I),
    "sup": re.compile(r"vertical-align\s*:\s*super|relative;\s*top\s*:\s*-0?\.[2-6]\d*em", re.I),
    "sub": re.compile(r"vertical-align\s*:\s*sub", re.I),
}
_RULE_FOR_A_CLASS = re.compile(r"(?:^|(?<=[};]))[ \t]*+\w*+\.([\w-]++)\s*+\{([^{}]*+)\}", re.M)
_SPACE = re.compile(r"[ \t\r\n\f]+")
_EMPTY_ELEMENT = re.compile(r"<(title|script|style|textarea|a|iframe)(\s[^<>]*)?/>")


def open_html(document: Document) -> NativeFile:
    file = NativeFile()
    file.add_flow(html_nodes(decoded(read_bytes(document.path, MOST_TEXT_BYTES)), file))
    return file


def html_nodes(text: str, file: NativeFile, find: FindFile = lambda address: None) -> list[Node]:
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    # XHTML may close these at once, and HTML would take the rest of the page for their content.
    # A browser also shows what follows the page's end.
    text = re.sub(r"(?i)</(?:body|html)\s*>", "", _EMPTY_ELEMENT.sub(r"<\1\2></\1>", text))
    root = etree.fromstring(text.encode(errors="replace") or b" ", parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise TooLarge("the page's elements lie more than 2,000 deep within each other")
    return [] if root is None else _Reader(file, find).read(root)


class _Reader:
    def __init__(self, file: NativeFile, find: FindFile) -> None:
        self._file, self._find = file, find
        self._pictures: dict[str, dict[str, str]] = {}
        self._styles: dict[str, str] = {}
        self._open = [Element("")]
        self._ends_a_space = True

    def read(self, root: Xml) -> list[Node]:
        sheets = [style.text or "" for style in root.iter("style")]
        for link in root.iterfind(".//link[@rel='stylesheet']"):
            if sheet := self._find(link.get("href", "")):
                with sheet.open() as css:
                    sheets.append(css.read(MOST_TEXT_BYTES).decode(errors="replace"))
        self._styles = dict(_RULE_FOR_A_CLASS.findall("\n".join(sheets)))
        tags: list[str | None] = []
        for event, source in (walk := etree.iterwalk(root, events=("start", "end"))):
            if event == "end":
                self._end(tags.pop())
                self._add_text(source.tail)
            elif (whole := self._as_a_whole(source)) is not None:
                self._open[-1].children += whole
                self._ends_a_space = source.tag == "br" or (self._ends_a_space and not whole)
                walk.skip_subtree()
                tags.append(None)
            else:
                tags.append(self._start(source))
                self._add_text(source.text)
        return self._open[0].children

    def _start(self, source: Xml) -> str | None:
        tag = self._tag_for(source)
        if tag and tag != "div" and len(self._open) >= MAX_DEPTH:
            tag = None if tag in _INLINE else "div"
        if tag == "div":
            self._open[-1].children.append(Element("div"))
        elif tag:
            names = ("href", "title", "rowspan", "colspan", "start", "value", "type", "class")
            element = Element(tag, {name: x for name in names if (x := source.get(name))})
            self._open[-1].children.append(element)
            self._open.append(element)
        self._ends_a_space |= bool(tag) and tag not in _INLINE
        return tag

    def _end(self, tag: str | None) -> None:
        if tag == "div":
            self._open[-1].children.append(Element("div"))
        elif tag:
            self._open.pop()
        self._ends_a_space |= bool(tag) and tag not in _INLINE

    def _tag_for(self, source: Xml) -> str | None:
        tag = str(source.tag)
        if tag in _GRID:
            table = source if tag == "table" else next(source.iterancestors("table"), None)
            if table is None or not (
                _holds_data(table) if tag == "table" else self._is_in("table")
            ):
                return "div"
            return "th" if tag == "td" and _is_in_head(source) else tag
        if tag in _BLOCKS or tag in _DIVISIONS:
            return tag if tag in _BLOCKS else "div"
        styles = (self._styles.get(name, "") for name in source.get("class", "").split())
        style = ";".join([source.get("style", ""), *styles])
        tag = next((name for name, look in _LOOKS.items() if style and look.search(style)), tag)
        holds_blocks = next(source.iterdescendants(*_BLOCKS, "table", "p"), None) is not None
        return tag if tag in _INLINE and not holds_blocks else None

    def _is_in(self, tag: str) -> bool:
        return any(element.tag == tag for element in self._open)

    def _add_text(self, text: str | None) -> None:
        if text and not self._is_in("pre"):
            text = _SPACE.sub(" ", text)
            text = text.lstrip(" ") if self._ends_a_space else text
        if text:
            self._open[-1].children.append(text)
            self._ends_a_space = text.endswith(" ")

    def _as_a_whole(self, source: Xml) -> list[Node] | None:
        """None for an element whose children are read."""
        if (
            source.tag in _UNSHOWN
            or "hidden" in source.attrib
            or _HIDDEN.search(source.get("style", ""))
        ):
            return []
        match source.tag:
            case "br":
                return [Element("br")]
            case "img" | "image":
                address = source.get("src") or source.get("xlink:href") or source.get("href", "")
                return self._image(address, source.get("alt", "").strip())
            case "input":
                return _field(source)
            case "select":
                options = source.findall(".//option")
                chosen = [each for each in options if "selected" in each.attrib] or options[:1]
                return [", ".join((each.text or "").strip() for each in chosen)]
            case "math":
                latex = source.findtext(".//annotation[@encoding='application/x-tex']")
                if latex := latex or source.get("alttext"):
                    return [Element("math", {"display": source.get("display", "")}, [latex])]
                return [_mathml(source)]
        return None

    def _image(self, address: str, description: str) -> list[Node]:
        if address not in self._pictures and (member := _inline(address) or self._find(address)):
            self._pictures[address] = self._file.picture(member).attributes
        attributes = self._pictures.get(address, {})
        return [Element("img", attributes, [description])] if attributes or description else []


def _holds_data(table: Xml) -> bool:
    """E-mails and older pages are laid out with tables."""
    if table.get("role") in ("presentation", "none") or table.find(".//table") is not None:
        return False
    return any(len(row) > 1 for row in table.iter("tr")) or table.find(".//th") is not None


def _is_in_head(cell: Xml) -> bool:
    return next(cell.iterancestors("thead", "table")).tag == "thead"


def _field(source: Xml) -> list[Node]:
    kind = source.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return ["☑ " if "checked" in source.attrib else "☐ "]
    return [] if kind in ("hidden", "password") else [source.get("value", "")]


def _mathml(math: Xml) -> Element:
    """As LaTeX, as far as the structure changes what the digits mean."""
    shapes = {
        "msup": "{%s}^{%s}",
        "msub": "{%s}_{%s}",
        "msubsup": "{%s}_{%s}^{%s}",
        "mfrac": r"\frac{%s}{%s}",
        "mroot": "{%s}^{1/{%s}}",
    }

    def latex(element: Xml) -> str:
        parts = tuple(latex(child) for child in element if child.tag != "annotation")
        if (shape := shapes.get(str(element.tag))) and shape.count("%s") == len(parts):
            return shape % parts
        text = " ".join([*(element.text or "").split(), *parts])
        return rf"\sqrt{{{text}}}" if element.tag == "msqrt" else text

    return Element("math", {"display": math.get("display", "")}, [latex(math)])


def _inline(address: str) -> Member | None:
    if found := re.match(r"data:image/(?!svg)(\w+)[^,]*;base64,", address):
        with suppress(ValueError):
            data = pybase64.b64decode(unquote_to_bytes(address[found.end() :]))
            return Member.of(f"picture.{found[1]}", data)
    return None
