"""Small marks that mean something and that no line holds: check boxes and lone dashes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np

from pagemill_core.document.boxes import Box, middle, rounded
from pagemill_core.document.choices import CHECK_BOXES, EMPTY_BOX, TICKED_BOX
from pagemill_core.document.lines import Line, Word
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.layout.text_patterns import is_figure, is_wide

PixelBox = tuple[int, int, int, int]

CONTRAST = 60
MOST_MARKS = 20_000

# What a line reader makes of a check box, and what people type into one.
_LIKE_A_BOX = f"{CHECK_BOXES}□■口区凶図囚冈Xx×✓✔✗✘√"


def thin_ink(grey: Pixels, em: int) -> Pixels:
    """255 on marks that are darker than their surroundings, and thinner than half an em."""
    depth = cv2.morphologyEx(
        grey, cv2.MORPH_BLACKHAT, np.ones((max(5, em // 2) | 1,) * 2, np.uint8)
    )
    return cv2.threshold(depth, CONTRAST, 255, cv2.THRESH_BINARY)[1]


def check_boxes(ink: Pixels, shown: Pixels, em: int) -> Iterator[tuple[PixelBox, bool]]:
    """Square frames about as large as a capital, and whether each holds a mark on `shown`."""
    side = max(5, round(0.5 * em))
    across, down = (
        cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for shape in ((1, side | 1), (side | 1, 1))
    )
    frames = cv2.bitwise_or(across, down)
    outlines = cv2.findContours(frames, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    # An outline that runs the other way round is that of a hole, such as a table's cell.
    outer = (each for each in outlines[:MOST_MARKS] if cv2.contourArea(each, True) < 0)
    for left, top, wide, high in map(cv2.boundingRect, outer):
        if abs(wide - high) > 0.15 * high or not 0.55 * em < high < 2 * em:
            continue
        frame = frames[top : top + high, left : left + wide] > 0
        rim = max(2, round(0.22 * high))
        sides = (
            frame[:rim].any(0),
            frame[-rim:].any(0),
            frame[:, :rim].any(1),
            frame[:, -rim:].any(1),
        )
        corners = frame[:2, :2], frame[:2, -2:], frame[-2:, :2], frame[-2:, -2:]
        if min(each.mean() for each in sides) < 0.9 or sum(each.any() for each in corners) < 4:
            continue
        if not _stands_free(ink, (left, top, left + wide, top + high)):
            continue
        area = shown[top : top + high, left : left + wide]
        inside = area[rim:-rim, rim:-rim] < (int(area.min()) + int(area.max())) / 2
        # A solid square is a bullet, or a chart's key.
        if inside.size and inside.mean() < 0.85 and not frame[rim:-rim, rim:-rim].mean() > 0.3:
            yield (left, top, left + wide, top + high), bool(inside.mean() > 0.08)


def _stands_free(ink: Pixels, box: PixelBox) -> bool:
    """As no letter of a word does. A tick may stick out a little."""
    left, top, right, bottom = box
    near, far = 2, max(4, (bottom - top) // 3)
    sides = (
        ink[top:bottom, max(left - far, 0) : max(left - near, 0)],
        ink[top:bottom, right + near : right + far],
    )
    return all(np.count_nonzero(side) <= 0.12 * side.size for side in sides)


def with_check_boxes(
    lines: list[Line], boxes: Iterable[tuple[Box, bool]], size: Size
) -> list[Line]:
    """Takes each box with whether it is ticked."""
    for y, row in groupby(
        sorted(boxes, key=lambda each: _row(each[0])), lambda each: _row(each[0])
    ):
        level = _level_with(y, lines)
        lines = [line for line in lines if not line.bbox[1] < y < line.bbox[3]]
        for box, is_ticked in row:
            level = _with_check_box(level, box, TICKED_BOX if is_ticked else EMPTY_BOX, size)
        lines += level
    return lines


def _row(box: Box) -> float:
    return round(middle(box)[1], 3)


def _level_with(y: float, lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if line.bbox[1] < y < line.bbox[3]]


def _with_check_box(row: list[Line], box: Box, mark: str, size: Size) -> list[Line]:
    for at, line in enumerate(row):
        if line.bbox[0] < box[2] and box[0] < line.bbox[2]:
            return [*row[:at], _in_place_of_its_reading(line, box, mark), *row[at + 1 :]]
    # A box belongs to a label at its side, or to a row of a table.
    reach = 12 * (box[3] - box[1]) * size[1] / size[0]
    label = min(row, key=lambda x: max(x.bbox[0] - box[2], box[0] - x.bbox[2]), default=None)
    if not label or (label.bbox[0] - box[2] > reach and len(row) < 2):
        return row
    place = box[0], label.bbox[1], box[2], label.bbox[3]
    return [*row, Line(mark, place, (Word(mark, rounded(box)),), label.source, label.confidence)]


def _in_place_of_its_reading(line: Line, box: Box, mark: str) -> Line:
    """Unless what was read there is a letter or a digit in its own right."""
    at = next((n for n, word in enumerate(line.words) if word.bbox[2] > middle(box)[0]), None)
    if at is None or (line.source == "line_reader" and sum(map(is_wide, line.text)) > 1):
        return line
    word, rest = line.words[at], line.words[at].text
    if word.bbox[0] < box[0] - (box[2] - box[0]) / 2:
        return line
    if rest[0] in _LIKE_A_BOX and word.bbox[0] < box[2]:
        rest = rest[1:]
    elif word.bbox[0] < box[2] and (
        line.source == "text_layer" or len(rest) < 3 or rest[0] in "BCDEGOQU0"
    ):
        return line
    own = [Word(mark, rounded(box), word.confidence)]
    place = max(box[2], word.bbox[0]), *word.bbox[1:]
    own += [replace(word, text=rest, spans=(), bbox=place)] if rest else []
    words = (*line.words[:at], *own, *line.words[at + 1 :])
    return replace(line, text=_respelt(line, word, own), words=words)


def _respelt(line: Line, old: Word, new: Sequence[Word]) -> str:
    end = 0
    for word in line.words:
        end = line.text.find(word.text, end) + len(word.text)
        if word is old:
            break
    return line.text[: end - len(old.text)] + " ".join(w.text for w in new) + line.text[end:]


def dashes_in_rows(dashes: Iterable[Box], lines: Sequence[Line]) -> Iterator[Line]:
    """Level with a figure, one is that figure's sign or an empty cell. Elsewhere it may be dirt."""
    for y, row in groupby(sorted(dashes, key=_row), _row):
        level = _level_with(y, lines)
        figures = (x for x in level if abs(middle(x.bbox)[1] - y) < 0.2 * (x.bbox[3] - x.bbox[1]))
        if figure := next((line for line in figures if is_figure(line.text)), None):
            for left, _, right, _ in row:
                if not any(line.bbox[0] < left < line.bbox[2] for line in level):
                    box, sure = (left, figure.bbox[1], right, figure.bbox[3]), figure.confidence
                    yield Line("-", box, (Word("-", rounded(box), sure),), figure.source, sure)


def lone_dashes(ink: Pixels, em: int) -> Iterator[PixelBox]:
    """Short level strokes with clean paper all around."""
    outlines = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    for left, top, width, height in map(cv2.boundingRect, outlines[:MOST_MARKS]):
        if 0.2 * em <= width <= 1.1 * em and height <= min(0.2 * em, width / 1.7):
            around = ink[
                max(top - em // 2, 0) : top + em // 2, max(left - em, 0) : left + width + em
            ]
            if cv2.countNonZero(around) <= width * height:
                yield left, top, left + width, top + height
