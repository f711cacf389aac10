"""Running heads and feet, told by their coming again on the pages around."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from pagemill_core.document.blocks import Block, Group, Heading, Paragraph
from pagemill_core.document.boxes import middle
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.text import block_text

REACH = 4
"""Pages to either side. Left and right pages may have heads of their own."""
LEAST_REPEATS = 2
MOST_BLOCKS = 3
LONGEST = 200
# Of the page's height.
MARGIN = 0.15
SAME_PLACE = 0.012
LARGEST_TYPE = 0.016
MOST_FRONT_MATTER = 50
"""How far a page's printed number may lie from its place in the file, among other words."""

Edge = Literal["header", "footer"]

_NUMBER = re.compile(r"([0-9]{1,5})")


@dataclass(frozen=True)
class _Sheet:
    job_page: JobPage

    @property
    def number(self) -> int:
        return self.job_page.summary.number

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.job_page.page.blocks if self.job_page.page else ()

    @cached_property
    def inner_texts(self) -> list[str]:
        return list(map(block_text, self.blocks[1:-1]))

    @cached_property
    def outermost(self) -> dict[Edge, list[tuple[int, list[str]]]]:
        """The blocks that may run, from each edge inwards, with their texts in pieces."""
        indexes = list(range(len(self.blocks)))
        if all(block.bbox for block in self.blocks):
            indexes.sort(key=lambda at: _height(self.blocks[at]) or 0)
        ends: dict[Edge, list[int]] = {"header": indexes, "footer": indexes[::-1]}
        return {edge: list(self._candidates(edge, order)) for edge, order in ends.items()}

    def _candidates(self, edge: Edge, order: list[int]) -> Iterator[tuple[int, list[str]]]:
        # A page keeps some body, or a form that is the same on each page would have none.
        for at in order[: min(MOST_BLOCKS, len(order) - 1)]:
            block, y = self.blocks[at], _height(self.blocks[at])
            is_outside = y is None or (y < MARGIN if edge == "header" else y > 1 - MARGIN)
            is_plain = isinstance(block, Paragraph) or (
                isinstance(block, Heading)
                and not block.is_bookmarked
                and (block.size or 1) < LARGEST_TYPE
            )
            is_marked = isinstance(block, Group) and block.type == edge
            if (
                not (is_marked or (is_plain and is_outside))
                or len(text := block_text(block)) > LONGEST
            ):
                return
            yield at, _NUMBER.split(" ".join(text.casefold().split()))

    def has_body_out_to(self, y: float, edge: Edge) -> bool:
        body = (block.bbox for block in self.blocks if block.type not in ("header", "footer"))
        return any(box[1] <= y if edge == "header" else y <= box[3] for box in body if box)

    def has_margin_at(self, y: float, edge: Edge) -> bool:
        heights = (_height(block) for block in self.blocks if block.type == edge)
        return any(abs(height - y) < SAME_PLACE for height in heights if height is not None)


def with_running_heads(pages: Iterable[JobPage]) -> Iterator[JobPage]:
    """What repeats becomes one. What was taken for one, and stands alone in the body, does not."""
    window: deque[_Sheet] = deque(maxlen=2 * REACH + 1)
    waiting: deque[_Sheet] = deque()
    for sheet in map(_Sheet, pages):
        window.append(sheet)
        waiting.append(sheet)
        if len(waiting) > REACH:
            yield _judged(waiting.popleft(), window)
    yield from (_judged(sheet, window) for sheet in waiting)


def _judged(sheet: _Sheet, window: Iterable[_Sheet]) -> JobPage:
    summary, page = sheet.job_page
    others = [other for other in window if other is not sheet and other.blocks]
    if not page or len(others) < LEAST_REPEATS:
        return sheet.job_page
    blocks = [[block] for block in page.blocks]
    for edge, candidates in sheet.outermost.items():
        is_at_edge = True
        for at, pieces in candidates:
            block, repeats = page.blocks[at], _repeats(sheet, edge, at, pieces, others)
            if isinstance(block, Group):
                if not repeats and _is_in_the_body(block, edge, others):
                    blocks[at] = [replace(inner, bbox=block.bbox) for inner in block.blocks]
            elif is_at_edge and repeats >= LEAST_REPEATS and isinstance(block, Heading | Paragraph):
                text = Paragraph(block.spans)
                blocks[at] = [Group(edge, (text,), bbox=block.bbox, confidence=block.confidence)]
            else:
                is_at_edge = False
    return JobPage(summary, replace(page, blocks=tuple(each for own in blocks for each in own)))


def _repeats(
    sheet: _Sheet, edge: Edge, at: int, pieces: list[str], others: Sequence[_Sheet]
) -> int:
    y = _height(sheet.blocks[at])
    return sum(
        any(
            _is_same(pieces, sheet.number, theirs, other.number)
            and (y is None or abs(y - (_height(other.blocks[index]) or y)) < SAME_PLACE)
            for index, theirs in other.outermost[edge]
        )
        # On copies of one page, everything repeats.
        and not (sheet.inner_texts and sheet.inner_texts == other.inner_texts)
        for other in others
    )


def _is_same(pieces: list[str], page: int, others: list[str], other_page: int) -> bool:
    """But for a number that counts the pages. A total that differs from page to page is text."""
    if pieces[::2] != others[::2]:
        return False
    is_bare = not any(map(str.isalpha, "".join(pieces).replace("page", "")))
    return all(
        own == other
        or (own - other == page - other_page and (is_bare or abs(own - page) <= MOST_FRONT_MATTER))
        for own, other in zip(map(int, pieces[1::2]), map(int, others[1::2]), strict=True)
    )


def _is_in_the_body(block: Group, edge: Edge, others: Sequence[_Sheet]) -> bool:
    """A head that names each page's own section never repeats, but always stands in one place."""
    y = _height(block)
    if y is None or not any(map(str.isalpha, block_text(block))):
        return False
    in_margin = sum(other.has_margin_at(y, edge) for other in others)
    return sum(other.has_body_out_to(y, edge) for other in others) > in_margin


def _height(block: Block) -> float | None:
    return middle(block.bbox)[1] if block.bbox else None
