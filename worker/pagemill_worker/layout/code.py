"""Listings: lines in a typewriter face, whose breaks and indentation mean something."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pagemill_core.document.blocks import Code
from pagemill_core.document.lines import Word
from pagemill_worker.layout.shapes import BlockBox, LineBox, Shape, grouped, merged, rows_of
from pagemill_worker.layout.text_patterns import ends_sentence

MOSTLY = 0.8
MOST_BLANK_LINES = 2
MOST_COLUMNS = 400

_COMMENT = re.compile(r"(?:^|\s)(?:#+|//|/\*|;;|--)(?:\s|$)")
_SYNTAX = re.compile(
    r"[{};]$|\w\(.*\)|[-+=!<>]=|<-|->|^[$#>] |^\s*(?:def|if|for|else)\b.*:$|</|\w_\w"
)
# Typesetters mark a line that they had to break.
_BROKEN = re.compile(r"\s*(?:←[-↩]?|↩|␣)$")
_RESUMED = re.compile(r"^(?:[,˓]?→|↪)")


def mark_code(lines: list[LineBox]) -> list[LineBox]:
    """On a page that is typed throughout, such as a letter or a receipt, the face says nothing."""
    typed = [line for line in lines if _is_typed(line)]
    untold = set(lines).difference(typed)
    typed += [x for x in lines if x in untold and not x.is_exact and _is_in_step(x, typed)]
    share = sum(len(line.text) for line in typed) / (sum(len(line.text) for line in lines) or 1)
    is_program = sum(bool(_SYNTAX.search(line.text)) for line in typed) > max(1, 0.15 * len(typed))
    is_exact = all(source.source == "text_layer" for line in typed for source in line.sources)
    if is_program or (share < MOSTLY and is_exact):
        for line in typed:
            line.is_code = True
    elif share >= MOSTLY or not is_exact:
        for line in lines:
            line.styled = tuple(
                replace(s, kind="text") if s.kind == "code" else s for s in line.styled
            )
    return lines


def whole_code_lines(lines: list[LineBox]) -> list[LineBox]:
    """So that the spaces inside a listing are taken for no gutter, and for no table's."""
    if not any(line.is_code for line in lines):
        return lines
    starts = [line.left for line in lines if line.wraps and not line.is_code]

    def goes_on(code: list[LineBox], line: LineBox) -> bool:
        opens_column = sum(-2 * line.size < start - line.left < 1 for start in starts) > 4
        is_apart = opens_column and sum(start < code[0].right for start in starts) > 4
        is_remark = any(_COMMENT.match(part.text) for part in (*code, line))
        return code[0].is_code and (line.is_code or is_remark) and not is_apart

    rows = rows_of(line for line in lines if not line.turned)
    whole = [
        replace(merged(parts), is_code=True) if len(parts) > 1 else parts[0]
        for row in rows
        for parts in grouped(row, goes_on)
    ]
    return whole + [line for line in lines if line.turned]


def take_code(shapes: Sequence[Shape]) -> Iterator[Shape]:
    """One column's shapes, in order, with a block in place of each listing."""
    if not any(isinstance(shape, LineBox) and shape.is_code for shape in shapes):
        yield from shapes
        return
    rows, listing = rows_of(shapes), list[LineBox]()
    for index, row in enumerate(rows):
        line = row[0]
        above, below = (rows[at] if 0 <= at < len(rows) else [] for at in (index - 1, index + 1))
        is_code = isinstance(line, LineBox) and line.is_code and len(row) == 1
        # Such as "[statements]", indented among the others.
        if (
            listing
            and len(row) == len(below) == 1
            and line.left > listing[0].left + line.height / 2
        ):
            is_close = below[0].y - listing[-1].y < 3 * line.height
            is_code = is_code or (is_close and isinstance(below[0], LineBox) and below[0].is_code)
        if listing and not (is_code and line.y - listing[-1].y < 5 * line.height):
            yield _block(listing)
            listing = []
        if isinstance(line, LineBox) and is_code and (listing or _opens(line, above, below)):
            listing.append(line)
        else:
            yield from row
    if listing:
        yield _block(listing)


def _is_typed(line: LineBox) -> bool:
    """Up to a comment, which may be set as prose."""
    if not any(span.kind == "code" for span in line.styled):
        return False
    if line.styled[0].kind != "code" and line.styled[0].text[0].isalnum():
        return False
    end = comment.start() + 2 if (comment := _COMMENT.search(line.text)) else len(line.text)
    if (worded := [s for s in line.styled if s.text.strip(".,;() ")]) and all(
        s.link for s in worded
    ):
        return False
    prose, at = 0, 0
    for span in line.styled:
        if span.kind != "code" and "italic" not in span.styles:
            prose += sum(map(str.isalnum, span.text[: max(end - at, 0)]))
        at += len(span.text)
    return not prose


def _is_in_step(line: LineBox, typed: Sequence[LineBox]) -> bool:
    """A scanned line whose face was not told, next to a typed one with characters as wide."""
    pitch = line.width / len(line.text)
    return any(
        abs(line.y - other.y) < 1.8 * line.size
        and line.overlap_across(other) > 0
        and abs(other.width / len(other.text) - pitch) < 0.06 * pitch
        for other in typed[:MOST_COLUMNS]
    )


def _opens(line: LineBox, above: list[Shape], below: list[Shape]) -> bool:
    """Not the end of a sentence, a cell of a table, or a term before its definition."""
    last, first = above[-1] if above else None, below[0] if below else None
    if isinstance(last, LineBox) and line.y - last.y < 1.45 * line.size:
        is_flush = any(abs(line.left - each.left) < 0.3 * line.size for each in above)
        is_full = last.width > 15 * line.size and not (ends_sentence(last.text) or last.is_code)
        if (is_flush and is_full) or (len(above) > 1 and len(below) > 1):
            return False
    if isinstance(first, LineBox) and not first.is_code and first.y - line.y < 1.45 * line.size:
        return first.left < line.left - 0.5 * line.size
    return True


def _block(lines: list[LineBox]) -> BlockBox:
    rows = [[word for source in line.sources for word in source.words] for line in lines]
    # A scanned word's box ends with its ink.
    bare = 0 if lines[0].is_exact else 0.2
    pitches = [(w.bbox[2] - w.bbox[0]) / (len(w.text) - bare) for row in rows for w in row]
    pitch = max(statistics.median(pitches or [1]), 1e-4)
    margin = min((word.bbox[0] for row in rows for word in row), default=0)
    step = min((below.y - above.y for above, below in pairwise(lines)), default=1)
    step = min(max(step, lines[0].size), 1.6 * lines[0].size)
    text = _spaced(rows[0], margin, pitch)
    for (above, line), row in zip(pairwise(lines), rows[1:], strict=True):
        spaced = _spaced(row, margin, pitch)
        if _BROKEN.search(text[-4:]) or _RESUMED.match(spaced.lstrip()):
            joint = " " if _BROKEN.search(text[-4:]) else ""
            text = (
                text[:-4] + _BROKEN.sub("", text[-4:]) + joint + _RESUMED.sub("", spaced.lstrip())
            )
        else:
            breaks = min(max(round((line.y - above.y) / step), 1), MOST_BLANK_LINES + 1)
            text += "\n" * breaks + spaced
    return BlockBox.of(Code(text), lines)


def _spaced(words: list[Word], margin: float, pitch: float) -> str:
    text, end = "", margin
    for word in words:
        column = min(round((word.bbox[0] - margin) / pitch), MOST_COLUMNS)
        # One space stays one, even where the typesetter has stretched it. Ink leaves wider gaps.
        widest = 1.5 if word.confidence is None else 2.2
        is_placed = not text or word.bbox[0] - end > widest * pitch
        text, end = (text + " " * bool(text)).ljust(column * is_placed) + word.text, word.bbox[2]
    return text
