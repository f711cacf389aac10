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
from pagemill_core.exports.markdown.escape import escape_line_starts, printable
from pagemill_core.exports.markdown.inline import inline_markdown
from pagemill_core.exports.markdown.latex import delimited
from pagemill_core.exports.markdown.tables import table_markdown

LANGUAGE = re.compile(r"[\w+#.-]{1,32}")
_PAGE_MARKER = re.compile(r"<!--\s*+page", re.IGNORECASE)

FigureLink = Callable[[str], str]
"""From the name of a figure's crop to the markdown that shows it."""


def figures_in(folder: str) -> FigureLink:
    return lambda name: f"![Figure]({folder}/{name})"


BESIDE_THE_JOB = figures_in("figures")


def blocks_markdown(blocks: Iterable[Block], link: FigureLink = BESIDE_THE_JOB) -> str:
    return "\n\n".join(filter(None, (block_markdown(block, link) for block in blocks)))


def block_markdown(block: Block, link: FigureLink = BESIDE_THE_JOB) -> str:
    match block:
        case Paragraph():
            return "  \n".join(map(escape_line_starts, inline_markdown(block.spans)))
        case Heading():
            words = " ".join(inline_markdown(block.spans)).split()
            return " ".join(["#" * min(block.level, 6), *words]) if words else ""
        case List():
            return "\n".join(filter(None, map(_item, block.items)))
        case Table():
            return table_markdown(block)
        case Code():
            return _code(block)
        case Formula():
            return delimited(block.latex, "$$")
        case Figure():
            image = link(block.image) if block.image else ""
            return "\n\n".join(filter(None, (image, blocks_markdown(block.blocks))))
        case Rule():
            return "---"
        case Group(type="quotation"):
            lines = blocks_markdown(block.blocks).splitlines()
            return "\n".join(f"> {line}" if line else ">" for line in lines)
        case Group():
            return blocks_markdown(block.blocks)
        case WrittenBlock():
            return block.markdown
        case _:
            assert_never(block)


def _item(item: Item) -> str:
    body = ""
    for block in item.blocks:
        if text := block_markdown(block):
            # Only a list that starts with a bullet or with 1 may follow a line of text at once.
            is_tight = isinstance(block, List) and text.startswith(("- ", "1. ", "1) "))
            body += ("\n" if is_tight else "\n\n") * bool(body) + text
    marker = f"{item.number or '-'} "
    return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), body) if body else ""


def _code(block: Code) -> str:
    code = printable(block.text).strip("\n").rstrip()
    if not code:
        return ""
    # A fence would show a page marker faithfully, but a program that splits pages would obey it.
    if _PAGE_MARKER.search(code):
        return f"<pre><code>{html.escape(code, quote=False)}</code></pre>"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    language = block.language if LANGUAGE.fullmatch(block.language or "") else ""
    return f"{fence}{language}\n{code}\n{fence}"
