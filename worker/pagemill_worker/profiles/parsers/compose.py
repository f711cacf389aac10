"""Writes headings, paragraphs, lists and code, so that every model's look the same."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from string import ascii_lowercase
from typing import NamedTuple

from pagemill_core.document.boxes import Box
from pagemill_core.document.written import BlockType, WrittenBlock
from pagemill_core.exports.markdown.escape import escape_line_starts, trimmed_lines
from pagemill_worker.profiles.parsers.spans import Span, as_markdown

_PRINTED_MARKER = re.compile(r"(?:(?P<number>[0-9]{1,9}[.)])|[-•·▪◦‣●○■–])\s+(?=\S)")
_PRINTED_LABEL = re.compile(r"[(\[]?\w{1,4}[.)\]]\s")
_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = ["x" * (number // 10) + _UNITS[number % 10] for number in range(1, 40)]
_PAGE_MARKER = re.compile(r"<!--\s*+page", re.IGNORECASE)
LANGUAGE = re.compile(r"[\w+#.-]{1,32}")


def paragraph(spans: Iterable[Span]) -> str:
    return escape_line_starts(trimmed_lines(as_markdown(spans)))


def heading(level: int, markdown: str) -> str:
    words = markdown.split()
    return " ".join(["#" * min(level, 6), *words]) if words else ""


class Item(NamedTuple):
    spans: list[Span]
    number: int | None
    nested: Iterable[str] = ()


def item_list(items: Sequence[Item]) -> str:
    texts = [as_markdown(item.spans).strip() for item in items]
    # Among hollow bullets, a filled one is the answer that was chosen.
    is_choice = {"○", "●"} <= {text[:1] for text in texts}
    return "\n".join(filter(None, map(partial(_item, is_choice=is_choice), texts, items)))


def _item(text: str, item: Item, *, is_choice: bool) -> str:
    """The number or bullet printed on the page wins over the one that the list would give."""
    marker = "-" if item.number is None or _PRINTED_LABEL.match(text) else f"{item.number}."
    if not is_choice and (printed := _PRINTED_MARKER.match(text)):
        marker, text = printed["number"] or "-", text[printed.end() :]
    lines = "\n".join([escape_line_starts(trimmed_lines(text)), *item.nested]).split("\n")
    body = ("\n" + " " * (len(marker) + 1)).join(filter(None, lines))
    return f"{marker} {body}" if body else ""


def lettered(item: Item, style: str) -> Item:
    """For HTML's `type`. Markdown counts only in digits, so the label becomes part of the text."""
    number = item.number or 0
    labels: Sequence[str] = {"a": ascii_lowercase, "i": _ROMAN}.get(style.lower(), ())
    if not 0 < number <= len(labels):
        return item
    if not (text := as_markdown(item.spans).strip()) or _PRINTED_LABEL.match(text):
        return item
    label = labels[number - 1].upper() if style.isupper() else labels[number - 1]
    return Item([Span("text", f"{label}. "), *item.spans], None, item.nested)


def code_block(code: str, language: str = "") -> str:
    code = code.strip("\n").rstrip()
    if not code:
        return ""
    # A fence would show a page marker faithfully, but a program that splits pages would obey it.
    if _PAGE_MARKER.search(code):
        return f"<pre><code>{html.escape(code, quote=False)}</code></pre>"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language if LANGUAGE.fullmatch(language) else ''}\n{code}\n{fence}"


def as_one(blocks: Iterable[WrittenBlock], block_type: BlockType) -> WrittenBlock:
    return WrittenBlock(
        block_type, "\n\n".join(block.markdown for block in blocks if block.markdown)
    )


def placed(blocks: Iterable[WrittenBlock], bbox: Box | None = None) -> list[WrittenBlock]:
    """Leaves out empty blocks, figures apart, and gives the others a box if they have none."""
    return [
        block if block.bbox or not bbox else replace(block, bbox=bbox)
        for block in blocks
        if block.markdown or block.type == "figure"
    ]
