"""Running heads, feet and page numbers, as far as one page alone can show them."""

import re
from collections.abc import Sequence
from typing import Literal

from pagemill_worker.layout.shapes import LineBox, Shape, rows_of
from pagemill_worker.layout.text_patterns import (
    ends_sentence,
    is_contents_entry,
    is_page_number,
    list_marker,
    opens_caption,
    opens_note,
    word_count,
)

# How far from the page's edge each reaches, as a fraction of its height.
OUTER_MARGIN = 0.075
MARGIN = 0.125
PAGE_NUMBER_MARGIN = 0.2
MAX_ROWS = 3

# Of the page's longer side. Slide titles and handwriting come close to the edge, but are larger.
ORDINARY_TYPE = 0.013
LARGEST_TYPE = 0.022

_IMPRINT = re.compile(r"©|https?:|www\.|\.\.\.$|rights reserved", re.IGNORECASE)


def take_margin(
    edge: Literal["header", "footer"],
    lines: Sequence[LineBox],
    others: Sequence[Shape],
    rules: Sequence[Shape],
    page: Shape,
    em: float,
) -> tuple[list[list[LineBox]], list[LineBox]]:
    """The rows at one edge that are no part of the text, and the other lines.

    In doubt, a row is part of the text: a job may ask for the margins to be left out.
    """
    at_top = edge == "header"

    def depth(shape: Shape) -> tuple[float, float]:
        if at_top:
            return shape.top, shape.bottom
        return page.bottom - shape.bottom, page.bottom - shape.top

    rows = rows_of(line for line in lines if not line.turned)[:: 1 if at_top else -1]
    spans = [depth(Shape.around(row)) for row in rows[: MAX_ROWS + 1]]
    reaching_in = [near for near, far in map(depth, others) if far > MARGIN * page.height]
    long_rules = [depth(rule)[0] for rule in rules if rule.width > page.width / 2]
    taken = 0
    for index, row in enumerate(rows[: min(MAX_ROWS, len(rows) - (not others))]):
        near, far = spans[index]
        following = spans[index + 1][0] if index + 1 < len(rows) else page.height
        if any(other < near for other in reaching_in) and not _numbered(row):
            break
        if any(_is_text(line, at_top, len(row) == 1) for line in row) or _in_table(rows, index, em):
            break
        gap = (following - far) / em
        reach = far / page.height
        ruled = any(far - 0.3 * em < rule < following for rule in long_rules)
        size = max(row, key=lambda line: len(line.text)).size / em
        share = size * em / max(page.width, page.height)
        spread = len(row) > 1 and row[-1].right - row[0].left > page.width / 2
        small = size < 1.15 or (share < ORDINARY_TYPE and not at_top)
        plain = small and not all(line.bold for line in row)
        if _numbered(row):
            alone = len(row) == 1 and gap > 1.5 and not at_top and size < 1.3
            # Low on the page, a number beside words is more often a total.
            limit = PAGE_NUMBER_MARGIN if at_top or len(row) == 1 else MARGIN
            running = gap > 0.4 and size < 1.6 and (reach < limit or alone)
        elif reach < OUTER_MARGIN:
            # Among a PDF's own lines, those that were recognised are logos, of any size.
            are_logos = any(x.is_exact for x in lines) and not any(x.is_exact for x in row)
            is_modest = size < 1.35 or are_logos
            running = (plain and gap > 1) or ((ruled or spread) and is_modest and gap > 0.5)
        else:
            signs = (size < 0.9) + spread + ruled + (gap > 2.5 and not at_top)
            distinct = signs >= (1 if gap > 1.5 else 2) or (spread and len(row) > 2)
            running = reach < MARGIN and plain and gap > 0.4 and distinct
        if running and share < LARGEST_TYPE:
            taken = index + 1
            if at_top and _numbered(row) and (ruled or gap > 1.5):
                break
        elif gap > 1 or reach > MARGIN or size > 1.6:
            break
    margin = rows[:taken] if at_top else rows[:taken][::-1]
    gone = {line for row in margin for line in row}
    return margin, [x for x in lines if x not in gone]


def _numbered(row: Sequence[LineBox]) -> bool:
    return any(is_page_number(line.text) for line in (row if len(row) < 4 else (row[0], row[-1])))


def _is_text(line: LineBox, at_top: bool, alone: bool) -> bool:
    if line.wraps or line.continues or opens_caption(line.text) or " = " in line.text or line.latex:
        return True
    if is_page_number(line.text):
        return False
    if (line.is_code and not _IMPRINT.match(line.text)) or is_contents_entry(line.text):
        return True
    # It leads to what the next page holds.
    if alone and not at_top and line.text.endswith(":"):
        return True
    sentence = (
        ends_sentence(line.text)
        and word_count(line.text) > (2 if alone else 6)
        and not _IMPRINT.search(line.text)
    )
    if at_top:
        return sentence or bool(list_marker(line.text))
    return sentence and (bool(opens_note(line.text)) or word_count(line.text) > 5)


def _in_table(rows: Sequence[Sequence[LineBox]], index: int, em: float) -> bool:
    """Its cells stand over or under those of the next rows inwards."""
    row, inner = rows[index], rows[index + 1 : index + 3]
    return (
        len(row) > 1
        and len(inner) == 2
        and abs(inner[0][0].y - row[0].y) < 1.5 * abs(inner[1][0].y - inner[0][0].y) + 0.2 * em
        and all(
            len(other) == len(row)
            and all(a.overlap_across(b) > -3 * em for a, b in zip(row, other, strict=True))
            and not all(line.wraps or line.continues for line in other)
            for other in inner
        )
    )
