"""A model's markdown to blocks."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, cast

from markdown_it.token import Token
from markdown_it.utils import EnvType

from pagemill_core.document.blocks import Block, Group, Heading, Item, List, Paragraph, Rule
from pagemill_core.document.spans import Span, Spans
from pagemill_core.exports.markdown.blocks import LANGUAGE
from pagemill_core.exports.markdown.escape import printable
from pagemill_core.exports.text import block_text
from pagemill_worker.markup.compose import code, labelled, placed
from pagemill_worker.markup.html_blocks import Locate, html_blocks, html_spans
from pagemill_worker.markup.markdown_inline import InlineReader
from pagemill_worker.markup.markdown_rules import MARKDOWN
from pagemill_worker.markup.pipe_rows import read_pipe_rows

_CAPTION = re.compile(r"(?i)(?:figure|fig\.|table)[ ]?[0-9]++(?:\.[0-9]++)*+[.:]")


def read_markdown(source: str, locate: Locate | None = None) -> list[Block]:
    source = printable(source)
    env: EnvType = {}
    tokens = MARKDOWN.block.parse(source, MARKDOWN, env, []) or []
    blocks = _blocks(iter(tokens), InlineReader(MARKDOWN, env, source), locate)
    return [
        Group("caption", (block,))
        if isinstance(block, Paragraph) and _CAPTION.match(block_text(block))
        else block
        for block in blocks
    ]


def read_inline(source: str) -> Spans:
    return html_spans(InlineReader(MARKDOWN, {}, source).nodes(source))


def _blocks(
    tokens: Iterator[Token], inline: InlineReader, locate: Locate | None = None
) -> tuple[Block, ...]:
    """Up to the token that closes the block around them."""
    blocks: list[Block] = []
    for token in takewhile(lambda token: token.nesting >= 0, tokens):
        match token.type:
            case "inline":
                blocks += html_blocks(inline.nodes(token.content), locate)
            case "text":
                blocks.append(Paragraph((Span(token.content),)))
            case "heading_open":
                title, _ = next(tokens).content, next(tokens)
                heading = Heading(int(token.tag[1]), html_spans(inline.nodes(title)))
                blocks.append(heading if title else Paragraph((Span(token.markup),)))
            case "bullet_list_open" | "ordered_list_open":
                blocks.append(_list(token, tokens, inline))
            case "table":
                rows = token.content.split("\n")
                blocks.append(read_pipe_rows(rows, lambda cell: html_spans(inline.nodes(cell))))
            case "fence" | "code_block":
                info = token.info.strip()
                # Over no code, a word is the page's own, unless it only announces an empty reply.
                is_marked_up = token.content.strip() or info in ("markdown", "md")
                is_language = is_marked_up and LANGUAGE.fullmatch(info)
                blocks.append(
                    code(token.content, info) if is_language else code(f"{info}\n{token.content}")
                )
            case "hr":
                blocks.append(Rule())
            case "blockquote_open":
                blocks.append(Group("quotation", _blocks(tokens, inline)))
            case "footnote_reference_open":
                mark = Span(token.meta["label"], styles=("superscript",))
                blocks.append(Group("footnote", labelled([mark], _blocks(tokens, inline))))
            case _:
                blocks += _blocks(tokens, inline, locate)
    return tuple(placed(blocks))


def _list(opening: Token, following: Iterator[Token], inline: InlineReader) -> Block:
    inside = list(takewhile(lambda token: token.level > opening.level, following))
    own = (token for token in inside if token.level == opening.level + 2)
    loose = any(token.type == "paragraph_open" and not token.hidden for token in own)
    tokens = iter(inside)
    items = [
        Item(_blocks(tokens, inline), token.info + token.markup)
        if token.info
        else Item(_blocks(tokens, inline), bullet=cast(Literal["-", "+", "*"], token.markup))
        for token in tokens
    ]
    if any(item.blocks for item in items):
        return List(tuple(items), loose)
    # A lone "12." is a page number, or the like.
    return Paragraph((Span("\n".join(item.number or item.bullet for item in items)),))
