"""Groups the consecutive lines of one column into paragraphs."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from pagemill_core.document.choices import CHECK_BOXES
from pagemill_worker.layout.shapes import LineBox, Shape, usual_size
from pagemill_worker.layout.text_patterns import (
    BULLETS,
    ends_sentence,
    is_contents_entry,
    is_wide,
    list_marker,
    opens_caption,
    runs_on,
    section_number,
    word_count,
)

Role = Literal["heading", "text", "list", "formula", "caption", "footnote"]


@dataclass(slots=True)
class Paragraph:
    lines: list[LineBox]
    column: Shape
    breaks: set[LineBox] = field(default_factory=set)
    """Lines that the writer began afresh, as in an address or a verse."""
    role: Role = "text"

    @property
    def size(self) -> float:
        return usual_size(self.lines)

    @property
    def bold(self) -> bool:
        return all(line.bold for line in self.lines)


def paragraphs(lines: Sequence[LineBox], column: Shape) -> list[Paragraph]:
    leading = _leading(lines)
    found = [Paragraph([lines[0]], column)]
    for index, (above, line) in enumerate(pairwise(lines), 1):
        near = Shape.around(lines[max(0, index - 2) : index + 2])
        current = found[-1]
        after = lines[index + 1] if index + 1 < len(lines) else None
        if is_contents_entry(above.text) and line.y - above.y < (leading + 0.35) * line.size:
            current.breaks.add(line)
            current.lines.append(line)
            continue
        if _set_apart(above, line, leading) or _opens(current, line, after, near):
            found.append(Paragraph([line], column))
            continue
        if _left_room(above, line, near, column) and not above.wraps:
            finished = ends_sentence(above.text) and word_count(above.text) > 4
            in_list = bool(list_marker(current.lines[0].text))
            if finished or in_list or above.continues or above.bold != line.bold:
                found.append(Paragraph([line], column))
                continue
            if not (line.text[0].islower() and word_count(above.text) > 2 and " " in line.text):
                current.breaks.add(line)
        current.lines.append(line)
    return found


def _leading(lines: Sequence[LineBox]) -> float:
    """The distance between the lines of a paragraph, in ems."""
    steps = [(b.y - a.y) / a.size for a, b in pairwise(lines) if a.wraps and b.continues]
    if not steps:
        # Double spacing: long lines that break off in mid-sentence.
        steps = [
            (b.y - a.y) / a.size
            for a, b in pairwise(lines)
            if a.width > 20 * a.size and runs_on(a.text, b.text) and b.y - a.y < 3 * a.size
        ]
    return max(1.1, statistics.median(steps or [1.3]))


def _set_apart(above: LineBox, line: LineBox, leading: float) -> bool:
    """By space or by type."""
    small, large = sorted((above.size, line.size))
    step = (line.y - above.y) / large
    in_line = above.wraps or (abs(above.left - line.left) < small and step < 1.5)
    if above.overlap_across(line) < 0 or ((above.latex or line.latex) and not in_line):
        return True
    if above.is_exact and line.is_exact:
        is_titled = above.bold and (len(section_number(above.text)) > 1 or step > leading + 0.1)
        if large > 1.12 * small or (
            above.bold != line.bold and (is_titled or step > leading + 0.2)
        ):
            return True
    if above.wraps and line.continues and not is_wide(line.text[0]):
        return step > leading + 0.8
    # Sizes read from a scan are rough, so clear wording outweighs a small difference.
    flowing = (line.text[0].islower() or above.text[-1] == ",") and above.text[-1] != ")"
    alike = large < 1.6 * small
    if flowing and alike and word_count(above.text) > 3 and not list_marker(line.text):
        return step > leading + 0.5
    restyled = above.bold != line.bold and not above.continues and above.width < 0.9 * line.width
    return step > leading + 0.35 or large > 1.25 * small or restyled


def _opens(current: Paragraph, line: LineBox, after: LineBox | None, near: Shape) -> bool:
    """By a marker or an indent."""
    first, above, em = current.lines[0], current.lines[-1], line.size
    closed = ends_sentence(above.text) or above.right < near.right - 2 * em
    if marker := list_marker(line.text):
        in_list = bool(list_marker(first.text)) or above.text[-1] in ";；"
        return (
            closed or in_list or marker in BULLETS + CHECK_BOXES or abs(line.left - above.left) > em
        )
    if (opens_caption(line.text) and closed) or line.text[0] in "*†‡":
        return True
    if above.wraps and not is_wide(line.text[0]):
        return False
    indent = (line.left - above.left) / em
    centred = abs(line.x - above.x) < 0.5 * em and abs(line.right - above.right) > 0.6 * em
    if centred or abs(indent) < 0.7:
        return False
    if indent < 0:
        return len(current.lines) > 1 and closed
    hanging = len(current.lines) == 1 and (bool(list_marker(first.text)) or not closed)
    returns = after is not None and after.left < line.left - 0.7 * em
    return not hanging and (closed or returns)


def _left_room(above: LineBox, line: LineBox, near: Shape, column: Shape) -> bool:
    """The line's first word would have fitted on the line above."""
    word = 1 if is_wide(line.text[0]) else len(line.text.split()[0]) + 1
    needed = line.width * min(1, word / len(line.text)) + 1.2 * line.size
    narrow = near.width < 0.5 * column.width or near.width < 14 * line.size
    short = narrow or (above.width < 0.6 * column.width and not above.continues)
    if (column.right if short else near.right) - above.right > needed:
        return True
    # The longest line of an address fills its block, but is still a line of its own.
    return narrow and len(above.text) < 30 and not (above.continues or line.wraps or above.bold)
