"""Small marks that mean something and that no line holds: check boxes and lone dashes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from pagemill_core.document.boxes import Box, around, holds, middle, rounded
from pagemill_core.document.choices import CHECK_BOXES, EMPTY_BOX, TICKED_BOX
from pagemill_core.document.lines import Line, Word
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pixels import Pixels
from pagemill_worker.layout.text_patterns import is_figure, is_wide

PixelBox = tuple[int, int, int, int]

CONTRAST = 60
MOST_MARKS = 2000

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
    outer = (each for each in outlines[: 10 * MOST_MARKS] if cv2.contourArea(each, True) < 0)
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


def with_check_box(lines: list[Line], box: Box, is_ticked: bool, size: Size) -> list[Line]:
    """In place of whatever was read there, unless that is a letter or digit in its own right."""
    kept, mark = [], TICKED_BOX if is_ticked else EMPTY_BOX
    for line in lines:
        first = next((word for word in line.words if holds(word.bbox, middle(box))), None)
        first = first or next((w for w in line.words if holds(box, middle(w.bbox))), None)
        if not first:
            kept.append(line)
            continue
        is_among_ideographs = line.source == "line_reader" and sum(map(is_wide, line.text)) > 1
        if first.text[0] not in _LIKE_A_BOX or (is_among_ideographs and is_wide(first.text[0])):
            is_unread = first.bbox[2] - box[2] > box[2] - box[0] and first is line.words[0]
            if (
                line.source == "text_layer"
                or not is_unread
                or first.text[0] in "DOQB0"
                or is_among_ideographs
            ):
                return lines
            rest = first.text
        else:
            rest = first.text[1:]
        own = [Word(mark, rounded(box), first.confidence)]
        own += [replace(first, text=rest, spans=(), bbox=(box[2], *first.bbox[1:]))] if rest else []
        words = tuple(new for word in line.words for new in (own if word is first else [word]))
        kept.append(replace(line, text=_respelt(line, first, own), words=words))
        return kept + lines[len(kept) :]
    # A box belongs to a label at its side.
    reach = 12 * (box[3] - box[1]) * size[1] / size[0]
    beside = [line for line in lines if line.bbox[1] < middle(box)[1] < line.bbox[3]]
    label = min(
        beside, key=lambda line: max(line.bbox[0] - box[2], box[0] - line.bbox[2]), default=None
    )
    if not label or (label.bbox[0] - box[2] > reach and len(beside) < 2):
        return lines
    place = box[0], label.bbox[1], box[2], label.bbox[3]
    return [*lines, Line(mark, place, (Word(mark, rounded(box)),), label.source, label.confidence)]


def _respelt(line: Line, old: Word, new: Sequence[Word]) -> str:
    end = 0
    for word in line.words:
        end = line.text.find(word.text, end) + len(word.text)
        if word is old:
            break
    return line.text[: end - len(old.text)] + " ".join(w.text for w in new) + line.text[end:]


def dash_in_a_row(dash: Box, lines: Sequence[Line]) -> Line | None:
    """Level with a figure, it is that figure's sign or an empty cell. Elsewhere it may be dirt."""
    if any(holds(line.bbox, middle(dash)) for line in lines):
        return None
    for line in lines:
        top, bottom = line.bbox[1], line.bbox[3]
        if abs(middle(dash)[1] - (top + bottom) / 2) < 0.2 * (bottom - top) and is_figure(
            line.text
        ):
            box = around([dash, (dash[0], top, dash[2], bottom)])
            return Line(
                "-", box, (Word("-", rounded(box), line.confidence),), line.source, line.confidence
            )
    return None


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
