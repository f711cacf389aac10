"""anydoc drops raised and lowered type, so that 10² would be 102, and runs slides together.

So a document gets these private characters before anydoc reads it.
"""

import re
from collections.abc import Iterable

from pagemill_worker.decoding.native.packages import Package, Xml, attribute
from pagemill_worker.markup.tree import Element, Node

RAISED, LOWERED, LEVEL, NEW_PAGE = "\ueff0", "\ueff1", "\ueff2", "\ueff3"

_SHIFTED = re.compile(f"([{RAISED}{LOWERED}])([^{LEVEL}]*){LEVEL}?|{LEVEL}")
_BY_NAME = {
    "superscript": RAISED,
    "subscript": LOWERED,
    "super": RAISED,
    "sub": LOWERED,
    "up": RAISED,
    "dn": LOWERED,
}
_RTF_SHIFT = re.compile(
    rb"(\\(super|sub|v|(?:up|dn)(?=[1-9]))\d*+(?<!v0)(?![a-z])"
    rb"(?:\s*+\\(?!u-?\d|nosupersub|plain|par|v0)[a-z]++-?\d*+)*+ ?)"
    rb"((?:[^\\{}]|\\'..|\\u-?\d+)++)"
)


def with_shifts(text: str) -> list[Node]:
    nodes: list[Node] = []
    end = 0
    for found in _SHIFTED.finditer(text):
        tag = "sup" if found[1] == RAISED else "sub"
        nodes += text[end : found.start()], Element(tag, {}, [found[2] or ""])
        end = found.end()
    return [*nodes, text[end:]]


def unended_shift(text: str) -> str:
    """The mark under which the next piece of text goes on, if any."""
    return next((mark for mark in (RAISED, LOWERED) if mark in text.rpartition(LEVEL)[2]), "")


def mark_runs(package: Package, parts: Iterable[str]) -> None:
    """In Word, PowerPoint and Excel files. Word's hidden text goes, as it does from the page."""
    for part in parts:
        if not re.search(rb"vertAlign|baseline=|vanish", package.read(part)):
            continue
        root = package.xml(part)
        for run in list(root.iter("{*}r")):
            if (style := run.find("{*}rPr")) is None:
                continue
            hidden, mark = style.find("{*}vanish"), _shift(style)
            for text in run.findall("{*}t"):
                if hidden is not None and attribute(hidden, "val") not in ("0", "false", "off"):
                    text.text = ""
                elif mark and text.text:
                    text.text = mark + text.text + LEVEL
        package.change(part, root)


def mark_spans(content: Xml) -> None:
    """In an OpenDocument file."""
    marks = {}
    for style in content.iter("{*}style"):
        for properties in style.findall("{*}text-properties"):
            position = attribute(properties, "text-position").partition(" ")[0]
            marks[attribute(style, "name")] = _BY_NAME.get(position) or _by_sign(position)
    for span in content.iter("{*}span"):
        if (mark := marks.get(attribute(span, "style-name"))) and span.text and not len(span):
            span.text = mark + span.text + LEVEL


def marked_rtf(data: bytes) -> bytes:
    def marked(found: re.Match[bytes]) -> bytes:
        if found[2] == b"v":
            return found[1]  # Hidden.
        opening, closing = (
            b"{\\uc0\\u%d}" % (ord(mark) - 0x10000) for mark in (_BY_NAME[found[2].decode()], LEVEL)
        )
        return found[1] + opening + found[3] + closing

    return _RTF_SHIFT.sub(marked, data)


def _shift(style: Xml) -> str | None:
    if (alignment := style.find("{*}vertAlign")) is not None:
        return _BY_NAME.get(attribute(alignment, "val"))
    return _by_sign(style.get("baseline", ""))


def _by_sign(percentage: str) -> str | None:
    if not percentage.strip("-0.%"):
        return None
    return LOWERED if percentage.startswith("-") else RAISED
