"""anydoc drops raised and lowered type, so that 10² would be 102, and runs slides together.

So a document gets these private characters before anydoc reads it.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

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
_RTF_TOKEN = re.compile(
    rb"(?P<text>(?:[^\\{}]|\\'..|\\u-?\d+|\\[-~_\\{}])++)"
    rb"|\\(?P<word>[a-z]++|\*)(?P<number>-?\d*+) ?|.",
    re.DOTALL,
)
_RTF_TABLES = (b"*", b"stylesheet", b"fonttbl", b"pict", b"listtext", b"pntext")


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
    """Its hidden text goes too."""
    if not re.search(rb"\\(super|sub|up|dn|v)(?![a-z])", data):
        return data
    pieces, groups = [], [_RtfGroup()]
    for token in _RTF_TOKEN.finditer(data):
        piece, group = token[0], groups[-1]
        if piece == b"{":
            groups.append(group)
        elif piece == b"}":
            groups = groups[:-1] or groups
        elif token["word"]:
            groups[-1] = group.after(token["word"], is_off=token["number"] == b"0")
        elif token["text"] and piece.strip(b"\r\n") and group.is_text:
            if group.is_hidden:
                continue
            if group.shift:
                piece = _in_rtf(group.shift) + piece + _in_rtf(LEVEL)
        pieces.append(piece)
    return b"".join(pieces)


class _RtfGroup(NamedTuple):
    shift: str | None = None
    is_hidden: bool = False
    is_text: bool = True

    def after(self, word: bytes, *, is_off: bool) -> "_RtfGroup":
        if word == b"plain":
            return _RtfGroup(is_text=self.is_text)
        if word == b"v":
            return self._replace(is_hidden=not is_off)
        if word == b"nosupersub" or word.decode() in _BY_NAME:
            return self._replace(shift=None if is_off else _BY_NAME.get(word.decode()))
        return self._replace(is_text=False) if word in _RTF_TABLES else self


def _in_rtf(mark: str) -> bytes:
    return b"{\\uc0\\u%d}" % (ord(mark) - 0x10000)


def _shift(style: Xml) -> str | None:
    if (alignment := style.find("{*}vertAlign")) is not None:
        return _BY_NAME.get(attribute(alignment, "val"))
    return _by_sign(style.get("baseline", ""))


def _by_sign(percentage: str) -> str | None:
    if not percentage.strip("-0.%"):
        return None
    return LOWERED if percentage.startswith("-") else RAISED
