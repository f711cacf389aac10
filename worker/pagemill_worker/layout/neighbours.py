"""What a line's nearest neighbours say about it, before anything is known of the columns."""

import re
from collections.abc import Sequence

from pagemill_core.document.choices import CHOICE_MARKS
from pagemill_worker.layout.shapes import LineBox, Shape, merged, rows_of
from pagemill_worker.layout.text_patterns import (
    DASHES,
    ends_sentence,
    is_caption_label,
    is_contents_entry,
    list_marker,
    opens_caption,
    runs_on,
    word_count,
)

_CURRENCY = re.compile(r"[$€£¥]")
_SECTION_LABEL = re.compile(r"[0-9]{1,2}(?:\.[0-9]{1,2})+\.?")


def attach_markers(lines: Sequence[LineBox], posts: Sequence[Shape]) -> list[LineBox]:
    """Puts a bullet, a number or a currency sign that stands alone before the text it marks."""
    joined: list[LineBox] = []
    for row in rows_of(lines):
        joined.append(row[0])
        area = Shape.around(row)
        near = [post for post in posts if post.top < area.bottom and area.top < post.bottom]
        for line in row[1:]:
            if _marks(joined[-1], line) and not _are_parted(joined[-1], line, near):
                joined[-1] = merged([joined[-1], line])
            else:
                joined.append(line)
    return joined


def _marks(marker: LineBox, line: LineBox) -> bool:
    gap = (line.left - marker.right) / line.size
    if _CURRENCY.fullmatch(marker.text):
        return gap < 8 and line.text.lstrip("(-")[:1].isdigit()
    if is_caption_label(marker.text) and opens_caption(marker.text):
        return gap < 5 and word_count(line.text) > 2
    if _SECTION_LABEL.fullmatch(marker.text):
        return gap < (2.5 if marker.bold else 1.6) and line.text[0].isalpha()
    if list_marker(marker.text) != marker.text or line.text in CHOICE_MARKS:
        return False
    # In a table, a dash stands for nothing and brackets for a loss.
    numeric = marker.text[0] in f"({DASHES}" and not word_count(line.text)
    return gap < 3 and not numeric


def _are_parted(before: LineBox, after: LineBox, posts: Sequence[Shape]) -> bool:
    return any(
        before.x < post.x < after.left and post.top < after.y < post.bottom for post in posts
    )


def link_wrapped(lines: Sequence[LineBox], em: float) -> None:
    """Sets `wraps` and `continues`. Running text has them; the cells of a table seldom do."""
    step = max(4 * em, max((line.right for line in lines), default=0) / 100)
    lowest: dict[int, LineBox] = {}
    for line in sorted(lines, key=lambda line: line.y):
        lanes = range(int(line.left // step), int(line.right // step) + 1)
        over = [x for x in map(lowest.get, lanes) if x and x.overlap_across(line) > 0]
        above = max(over, key=lambda other: other.y, default=None)
        if above and _wraps(above, line):
            above.wraps = line.continues = True
        lowest.update(dict.fromkeys(lanes, line))


def _wraps(above: LineBox, line: LineBox) -> bool:
    size, lower_case = max(above.size, line.size), line.text[0].islower()
    if not (
        0.5 * size < line.y - above.y < 2.3 * size
        and min(above.size, line.size) > 0.75 * size
        and above.width > max(6 * size, (0.55 if lower_case else 0.75) * line.width)
        and word_count(above.text) >= (2 if lower_case else 3)
        and not list_marker(line.text)
        and not (above.is_code and line.is_code)
        and not is_contents_entry(above.text)
        and not (above.is_exact and above.bold != line.bold and line.y - above.y > 1.5 * size)
    ):
        return False
    flush = abs(above.left - line.left) < size and above.right > line.right - size
    mid_sentence = above.continues and flush and not ends_sentence(above.text)
    # No label of a table ends in a short word such as "of" or "the".
    last_word = above.text.rpartition(" ")[2]
    dangling = len(last_word) < 4 and last_word.isalpha() and last_word.islower()
    return (
        mid_sentence
        or (dangling and flush and line.y - above.y < 1.5 * size)
        or runs_on(above.text, line.text)
    )
