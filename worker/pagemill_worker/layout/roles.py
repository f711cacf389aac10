"""Decides what each paragraph is, and makes a block of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import Literal

from pagemill_core.document import blocks
from pagemill_core.document.choices import CHOICE_MARKS, is_choice
from pagemill_core.document.spans import unemphasised
from pagemill_worker.layout.joining import Joiner
from pagemill_worker.layout.paragraphs import Paragraph, Role
from pagemill_worker.layout.shapes import BlockBox, LineBox, Shape, grouped, merged
from pagemill_worker.layout.text_patterns import (
    BULLETS,
    DASHES,
    ends_sentence,
    is_contents_entry,
    list_marker,
    opens_caption,
    opens_note,
    runs_on,
    section_number,
    word_count,
)

# Sizes, as multiples of the body text's.
TITLE = 1.7
SECTION = 1.22
SMALL_PRINT = 0.93

MAX_LIST_DEPTH = 9
"""Markdown's readers take no deeper list."""

_NUMBERED = re.compile(r"([0-9]{1,3})[.)．、]")
_CHINESE_SECTION = re.compile(r"[一二三四五六七八九十]+、|第[一二三四五六七八九十0-9]+[章节]")
_LABELLED = re.compile(r"(?:[A-Z]|[0-9]{1,2})(?:\.[0-9]{1,2})+\.? +[^\s\d%]")
_MATHS = re.compile(r"[=<>≤≥≈∑∫]")

Part = Paragraph | BlockBox


class BlockBuilder:
    def __init__(self, page: Shape, em: float, joiner: Joiner) -> None:
        self._page, self._em, self._joiner = page, em, joiner

    def margin(self, edge: Literal["header", "footer"], row: Sequence[LineBox]) -> BlockBox:
        text = blocks.Paragraph(self._joiner.spans([merged(row)]))
        return BlockBox.of(blocks.Group(edge, (text,)), row)

    def body(self, parts: Sequence[Part]) -> Iterator[BlockBox]:
        for part, following in zip_longest(parts, parts[1:]):
            if isinstance(part, Paragraph):
                part.role = self._role(part, following)
        for group in grouped(_in_numbered_order(_rejoined(parts)), _continues_list):
            if isinstance(first := group[0], BlockBox):
                yield first
            elif first.role == "list":
                items = [part for part in group if isinstance(part, Paragraph)]
                lines = [line for item in items for line in item.lines]
                yield BlockBox.of(self._list(items, items, 1), lines)
            else:
                yield from self._blocks(first)

    def _role(self, paragraph: Paragraph, following: Part | None) -> Role:
        first, size = paragraph.lines[0], paragraph.size / self._em
        if all(line.latex for line in paragraph.lines):
            return "formula"
        if is_contents_entry(paragraph.lines[-1].text):
            return "text"
        if opens_caption(first.text):
            return "caption"
        low = first.top > 0.7 * self._page.height
        last_in_column = paragraph.column.bottom - paragraph.lines[-1].bottom < 8 * self._em
        if low and last_in_column and size < SMALL_PRINT and opens_note(first.text):
            return "footnote"
        if self._is_heading(paragraph, following):
            return "heading"
        marker = list_marker(first.text)
        return "list" if marker and marker != first.text else "text"

    def _is_heading(self, paragraph: Paragraph, following: Part | None) -> bool:
        text = " ".join(line.text for line in paragraph.lines)
        size = paragraph.size / self._em
        is_numbered = paragraph.lines[0].is_exact and bool(_LABELLED.match(text))
        if is_numbered and len(paragraph.lines) < 4 and (paragraph.bold or size > 1.15):
            return word_count(text) < 24 and not (
                size < 1.1 and list_marker(text) and text[-1] == "."
            )
        if (
            len(paragraph.lines) > 3
            or word_count(text) > 24
            or sum(map(str.isalpha, text)) < max(2, 0.5 * len(text))
            or text[0] in BULLETS + DASHES
            or (
                text[0].islower()
                and not (paragraph.lines[0].is_exact and paragraph.bold and size > 1.1)
            )
            or text[-1] in ",;，；。"
            or _MATHS.search(text)
        ):
            return False
        if size > TITLE:
            return True
        if text[-1] == "." and not text.isupper() and not (paragraph.bold and len(text) < 40):
            return False
        if len(paragraph.breaks) > 1:
            return False
        if paragraph.bold and size > 0.85:
            return True
        if isinstance(following, Paragraph) and paragraph.size < 1.12 * following.size:
            size = min(size, 1)
        if size > SECTION + 0.1:
            return True
        alone = len(paragraph.lines) == 1 and word_count(text) < 10 and size > 0.8
        if alone and (text.istitle() or text.isupper()) and _is_centred_over(paragraph, following):
            return True
        alone = alone and size > SMALL_PRINT
        capitals = text.isupper() and len(text) > 5 and not any(map(str.isdigit, text))
        numbered = len(section_number(text)) > 1 or _CHINESE_SECTION.match(text) is not None
        return alone and (numbered or capitals or (size > SECTION and not list_marker(text)))

    def _blocks(self, paragraph: Paragraph) -> list[BlockBox]:
        role, lines = paragraph.role, paragraph.lines
        if role == "formula":
            return [BlockBox.of(blocks.Formula(x.latex or ""), [x]) for x in lines]
        block: blocks.Block
        if role == "heading":
            spans, size = unemphasised(self._joiner.spans(lines)), paragraph.size / self._em
            depth = len(section_number(lines[0].text))
            level = min(depth + 1, 6) if depth else 1 + (size < TITLE) + (size < SECTION)
            block = blocks.Heading(level, spans, size=self._share(paragraph.size))
        else:
            block = self._text(paragraph)
        if role in ("caption", "footnote"):
            block = blocks.Group(role, (block,))
        return [BlockBox.of(block, lines)]

    def _share(self, size: float) -> float:
        return round(size / max(self._page.width, self._page.height), 4)

    def _text(self, paragraph: Paragraph) -> blocks.Paragraph:
        """Weight is measured by the line, and too roughly to trust for a part of a paragraph."""
        spans = self._joiner.spans(paragraph.lines, paragraph.breaks)
        if paragraph.bold and not any(line.styled for line in paragraph.lines):
            spans = tuple(replace(x, styles=("bold",)) if x.kind == "text" else x for x in spans)
        return blocks.Paragraph(spans)

    def _list(self, items: list[Paragraph], whole: list[Paragraph], depth: int) -> blocks.List:
        """`items` are those of the `whole` list that stand at this depth, or below."""

        def is_nested(family: list[Paragraph], item: Paragraph) -> bool:
            first, parent = item.lines[0], family[0].lines[0]
            return first.left >= parent.left + 0.8 * first.size and depth < MAX_LIST_DEPTH

        listed = []
        for item, *below in grouped(items, is_nested):
            first, *rest = item.lines
            marker = list_marker(first.text) or ""
            number = _NUMBERED.fullmatch(marker)
            # Any other label, such as a letter, stays in the item's text.
            if number or (marker in BULLETS + DASHES and not _is_choice(first, whole)):
                first = replace(first, text=first.text.removeprefix(marker).lstrip())
            text = self._text(replace(item, lines=[first, *rest]))
            nested = [self._list(below, whole, depth + 1)] if below else []
            listed.append(blocks.Item((text, *nested), f"{number[1]}." if number else None))
        return blocks.List(tuple(listed))


def _is_choice(line: LineBox, items: Sequence[Paragraph]) -> bool:
    """Each level of a list is judged by itself."""
    peers = (item.lines[0] for item in items)
    marks = (peer.text[0] for peer in peers if abs(peer.left - line.left) < 0.8 * line.size)
    return line.text[0] in CHOICE_MARKS and is_choice(marks)


def _is_centred_over(paragraph: Paragraph, following: Part | None) -> bool:
    if not isinstance(following, Paragraph) or not any(line.wraps for line in following.lines):
        return False
    line, text = paragraph.lines[0], Shape.around(following.lines)
    return abs(line.x - text.x) < line.size and line.left - text.left > 3 * line.size


def _continues_list(group: list[Part], part: Part) -> bool:
    """Each column's items make a list of their own."""
    return (
        isinstance(before := group[-1], Paragraph)
        and isinstance(part, Paragraph)
        and before.role == part.role == "list"
        and part.lines[0].top > before.lines[0].top
    )


def _rejoined(parts: Sequence[Part]) -> list[Part]:
    """Mends a paragraph that runs from the foot of one column to the head of the next."""
    kept: list[Part] = []
    unfinished: Paragraph | None = None
    for part in parts:
        if isinstance(part, Paragraph) and part.role not in ("caption", "footnote"):
            if part.role == "text" and unfinished and _carries_on(unfinished, part):
                unfinished.lines += part.lines
                unfinished.breaks |= part.breaks
                continue
            unfinished = part if part.role in ("text", "list") else None
        kept.append(part)
    return kept


def _carries_on(before: Paragraph, after: Paragraph) -> bool:
    last, first = before.lines[-1], after.lines[0]
    is_prose = not list_marker(before.lines[0].text)
    full = last.width > 0.8 * max(line.width for line in before.lines[-3:])
    return (
        before.column is not after.column
        and (first.left > last.right or first.top < last.top)
        and full
        and word_count(last.text) >= 3
        and 0.8 < last.size / first.size < 1.25
        and not ends_sentence(last.text)
        and (runs_on(last.text, first.text) or (last.continues and first.wraps and is_prose))
    )


def _in_numbered_order(parts: list[Part]) -> list[Part]:
    """Panels in a grid may run across rather than down, and only their numbers say so."""
    starts = [
        (index, number[0])
        for index, part in enumerate(parts)
        if isinstance(part, Paragraph)
        and part.role == "heading"
        and len(number := section_number(part.lines[0].text)) == 1
    ]
    numbers = sorted(number for _, number in starts)
    if len(numbers) < 3 or any(b != a + 1 for a, b in pairwise(numbers)):
        return parts
    ends = [index for index, _ in starts[1:]] + [len(parts)]
    sections = {n: parts[start:end] for (start, n), end in zip(starts, ends, strict=True)}
    return parts[: starts[0][0]] + [part for number in numbers for part in sections[number]]
