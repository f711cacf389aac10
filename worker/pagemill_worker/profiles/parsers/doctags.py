"""DocTags, the format of the Docling models, to blocks."""

import re
from collections.abc import Iterator

from pagemill_core.document.blocks import Block, Heading, Item, List, Paragraph, Role
from pagemill_core.document.boxes import Box, around
from pagemill_core.document.spans import Span
from pagemill_worker.markup.compose import as_one, code, placed, printed_list, tidy
from pagemill_worker.markup.maths import formula, inline_formula, spans_with_maths
from pagemill_worker.markup.tree import Element, TreeBuilder
from pagemill_worker.profiles.parsers.boxes import numbers_in, to_box
from pagemill_worker.profiles.parsers.otsl import OTSL_TAG, OTSL_TAGS, read_otsl

SCALE = 500
UNTAGGED = "untagged"
"""Stands for an element of which only the location arrived."""

_HEADING_LEVELS = {"title": 1} | {f"section_header_level_{n}": n + 1 for n in range(7)}
_ROLES: dict[str, Role] = {
    "caption": "caption",
    "footnote": "footnote",
    "page_header": "header",
    "page_footer": "footer",
}
_CHECKBOXES = {"checkbox_selected": "☑ ", "checkbox_unselected": "☐ "}
_LISTS = ("ordered_list", "unordered_list")
_PICTURES = ("picture", "chart")
_GROUPS = (*_LISTS, "inline")
_CONTAINERS = (
    *(*_GROUPS, *_PICTURES),
    *("otsl", "document_index", "code", "list_item", "form", "key_value_region"),
)
_LEAVES = (
    *(*_HEADING_LEVELS, *_ROLES, *_CHECKBOXES),
    *("text", "paragraph", "reference", "handwritten_text", "formula", "smiles"),
)
_ELEMENTS = (*_CONTAINERS, *_LEAVES)
_SILENT = ("doctag", "/doctag", "page_break", "|end_of_text|", "end_of_utterance")

_TOKEN = re.compile(
    rf"""
      (?P<location>(?:<loc_[0-9]++>)++)
    | <(?P<closing>/?)(?P<tag>{"|".join(_ELEMENTS)}|(?:key|value)_[0-9]++)>
    | <(?:{"|".join(map(re.escape, _SILENT))}|link_[0-9]++)>
    """,
    re.VERBOSE,
)
_WHOLE_TOKENS = [f"<{name}>" for name in (*_ELEMENTS, *_SILENT, *OTSL_TAGS, "loc_")]
_WHOLE_TOKENS += [f"</{name}>" for name in _ELEMENTS]
_LANGUAGE = re.compile(r"\s*+<_([^<>_\s]{1,32})_>")
_PICTURE_CLASS = re.compile(r"\A(?:<[a-z_]++>)++")


def parse_doctags(source: str) -> Element:
    """A page's own `<title>` is text: an element has a location, or stands outside any text."""
    source = _without_cut_token(source)
    tree, position = TreeBuilder(), 0
    for token in _TOKEN.finditer(source):
        tree.add(source[position : token.start()])
        position, tag = token.end(), token["tag"]
        holds_text = _holds_text(tree.current)
        if token["location"]:
            _locate(tree, token[0])
        elif not tag:
            continue
        elif token["closing"]:
            if not tree.close((tag,)):
                tree.add(token[0] if holds_text else " ")
        elif holds_text and tag not in _GROUPS and not source.startswith("<loc_", position):
            tree.add(token[0])
        else:
            if tree.current.tag not in _CONTAINERS or tree.current.tag == tag == "list_item":
                tree.close((tree.current.tag,))
            tree.open(Element(tag))
    tree.add(source[position:])
    return tree.root


def doctags_blocks(element: Element) -> list[Block]:
    return placed(_blocks(element), _box(element))


def _without_cut_token(source: str) -> str:
    head, bracket, tail = source.rpartition("<")
    start = "<loc_" if re.fullmatch("loc_[0-9]+", tail) else bracket + tail
    cut = bracket and tail and any(t != start and t.startswith(start) for t in _WHOLE_TOKENS)
    return head if cut else source


def _holds_text(element: Element) -> bool:
    return element.tag in (*_LEAVES, "code", "otsl") or (
        element.tag == "list_item" and bool(element.children)
    )


def _locate(tree: TreeBuilder, location: str) -> None:
    if tree.current.tag in ("", UNTAGGED):
        # A server that hides special tokens leaves only these to tell the elements apart.
        tree.close_all()
        tree.open(Element(UNTAGGED))
    if tree.current.children:
        tree.add(" ")
    else:
        tree.current.attributes["location"] = location


def _box(element: Element) -> Box | None:
    if "location" in element.attributes:
        return to_box(numbers_in(element.attributes["location"])[:4], SCALE, SCALE)
    boxes = list(filter(None, map(_box, element.elements()))) if element.tag in _GROUPS else []
    return around(boxes) if boxes else None


def _blocks(element: Element) -> Iterator[Block]:
    tag, text = element.tag, element.own_text()
    if tag in _LISTS:
        yield _list(element)
    elif tag == "list_item":
        yield printed_list([_item(element, None)])
    elif tag == "inline":
        yield Paragraph(tidy(_spans(element)))
    elif tag in _PICTURES:
        yield from _picture(element)
    elif tag in ("", "form", "key_value_region"):
        for child in element.children:
            yield from doctags_blocks(
                Element("text", {}, [child]) if isinstance(child, str) else child
            )
    else:
        yield _leaf(tag, text)
        for child in element.elements():
            yield from doctags_blocks(child)


def _leaf(tag: str, text: str) -> Block:
    if tag == "formula":
        return formula(text)
    if tag == "code":
        return code(*_code_and_language(text))
    if tag in ("otsl", "document_index") and OTSL_TAG.search(text):
        return read_otsl(text)
    spans = tidy(spans_with_maths(_CHECKBOXES.get(tag, "") + text))
    if tag in _HEADING_LEVELS:
        return Heading(_HEADING_LEVELS[tag], spans)
    return as_one([Paragraph(spans)], _ROLES[tag]) if tag in _ROLES else Paragraph(spans)


def _picture(element: Element) -> list[Block]:
    own = _leaf("otsl", _PICTURE_CLASS.sub("", element.own_text()))
    inner = [block for child in element.elements() for block in doctags_blocks(child)]
    notes = [block for block in inner if block.type in _ROLES.values()]
    content = [block for block in inner if block.type not in _ROLES.values()]
    return [as_one([own, *content], "figure"), *notes]


def _list(element: Element) -> List:
    entries: list[Element] = []
    for child in element.children:
        if isinstance(child, str):
            entries += [Element("list_item", {}, [child])] if child.strip() else []
        elif child.tag in _LISTS and entries:
            entries[-1].children.append(child)
        else:
            entries.append(child if child.tag == "list_item" else Element("list_item", {}, [child]))
    ordered = element.tag == "ordered_list"
    return printed_list(_item(e, f"{n}." if ordered else None) for n, e in enumerate(entries, 1))


def _item(element: Element, number: str | None) -> Item:
    nested = (_list(child) for child in element.elements() if child.tag in _LISTS)
    return Item(tuple(placed([Paragraph(tidy(_spans(element, _LISTS))), *nested])), number)


def _spans(element: Element, leave_out: tuple[str, ...] = ()) -> list[Span]:
    """An element and all that it holds, as one run of text."""
    text = OTSL_TAG.sub(" ", element.own_text())
    if element.tag == "formula":
        spans = [inline_formula(text)]
    elif element.tag == "code":
        spans = [Span(_code_and_language(text)[0].strip(), "code")]
    else:
        spans = spans_with_maths(_CHECKBOXES.get(element.tag, "") + text.strip())
    for child in element.elements():
        if child.tag not in leave_out:
            spans += [Span(" "), *_spans(child)]
    return spans


def _code_and_language(text: str) -> tuple[str, str]:
    named = _LANGUAGE.match(text)
    return (text[named.end() :], named[1].lower().replace("unknown", "")) if named else (text, "")
