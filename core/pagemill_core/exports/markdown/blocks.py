"""Blocks as markdown."""

import html
import re
from collections.abc import Callable, Iterable
from typing import assert_never

from pagemill_core.document.blocks import (
    Block,
    Code,
    Figure,
    Formula,
    Group,
    Heading,
    Item,
    List,
    Paragraph,
    Rule,
    Table,
)
from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.markdown.escape import escape_line_starts, escape_text, printable
from pagemill_core.exports.markdown.inline import inline_markdown
from pagemill_core.exports.markdown.latex import delimited
from pagemill_core.exports.markdown.tables import table_markdown
from pagemill_core.exports.text import block_text

MAX_DEPTH = 9
"""Of lists and quotations. At a tenth list, markdown-it drops the rest of the document."""

LANGUAGE = re.compile(r"[\w+#.-]{1,32}")
_INTERRUPTS_TEXT = re.compile(r"(?:[-+*]|1[.)]) ")
_MARKER = re.compile(r"<!--\s*+(?:page|part|warning)", re.IGNORECASE)

FigureLink = Callable[[str], str]
"""From the name of a figure's crop to the markdown that shows it."""


def figures_in(folder: str) -> FigureLink:
    return lambda name: f"![Figure]({folder}/{name})"


BESIDE_THE_JOB = figures_in("figures")


def blocks_markdown(
    blocks: Iterable[Block], link: FigureLink = BESIDE_THE_JOB, depth: int = 0
) -> str:
    return "\n\n".join(filter(None, (block_markdown(block, link, depth) for block in blocks)))


def block_markdown(block: Block, link: FigureLink = BESIDE_THE_JOB, depth: int = 0) -> str:
    match block:
        case Paragraph():
            return escape_line_starts("  \n".join(inline_markdown(block.spans)))
        case Heading():
            words = " ".join(inline_markdown(block.spans)).split()
            if words and not words[-1].strip("#"):
                words[-1] = "\\" + words[-1]
            return " ".join(["#" * min(block.level, 6), *words]) if words else ""
        case List() | Group(type="quotation") if depth == MAX_DEPTH:
            return escape_text(block_text(block))
        case List():
            items = filter(None, (_item(item, link, depth + 1) for item in block.items))
            return ("\n\n" if block.loose else "\n").join(items)
        case Table():
            return table_markdown(block)
        case Code():
            return _code(block)
        case Formula():
            return delimited(block.latex, "$$")
        case Figure():
            image = link(block.image) if block.image else ""
            return "\n\n".join(filter(None, (image, blocks_markdown(block.blocks, link, depth))))
        case Rule():
            return "---"
        case Group(type="quotation"):
            lines = blocks_markdown(block.blocks, link, depth + 1).splitlines()
            return "\n".join(f"> {line}" if line else ">" for line in lines)
        case Group():
            return blocks_markdown(block.blocks, link, depth)
        case WrittenBlock():
            return block.markdown
        case _:
            assert_never(block)


def _item(item: Item, link: FigureLink, depth: int) -> str:
    parts: list[str] = []
    follows_text = False
    for block in item.blocks:
        if text := block_markdown(block, link, depth):
            parts += ("\n" if follows_text and _INTERRUPTS_TEXT.match(text) else "\n\n", text)
            follows_text = isinstance(block, Paragraph)
    if not parts:
        return item.number or ""
    marker = f"{item.number or item.bullet} "
    # Behind a dash, a rule of dashes would take the bullet for its own.
    body = re.sub(r"\A---(?!.)", "___", "".join(parts[1:]))
    return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), body)


def _code(block: Code) -> str:
    code = printable(block.text).strip("\n").rstrip()
    if not code:
        return ""
    # A fence would show a marker faithfully, but a program that splits pages would obey it.
    if _MARKER.search(code):
        # Inside a list, a blank line would end the HTML.
        text = html.escape(code, quote=False).replace("\n", "&#10;")
        return f"<pre><code>{text}</code></pre>"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    language = block.language if LANGUAGE.fullmatch(block.language or "") else ""
    return f"{fence}{language}\n{code}\n{fence}"
