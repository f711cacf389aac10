"""Lays a reading's words where they are printed, for the exports that need every word's place."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import BODY, Box, around, rounded, turn_box
from pagemill_core.document.lines import Line, PlacedLine, Word
from pagemill_worker.checks.alignment import Alignment
from pagemill_worker.checks.passages import Passage
from pagemill_worker.checks.symbols import FREE
from pagemill_worker.layout.text_patterns import UNSPACED, is_wide
from pagemill_worker.lines.bidi import RIGHT_TO_LEFT, reads_right_to_left

LEAST_EMS = 0.2
"""For a character that is squeezed in. Viewers take closer ones for a single, bold one."""
USUAL_HEIGHT = 0.015

_WORD, _IN_FORMULA = re.compile(r"\S+"), re.compile(r"[^\s{}^_&\\]+")


@dataclass(slots=True)
class _Word:
    text: str
    block: int
    line: int | None = None
    box: Box = (0, 0, 0, 0)
    """On the page turned so that its line is level."""
    share_found: float = 0


@dataclass(slots=True)
class _Level:
    """A line of the page, turned level."""

    rotation: int
    box: Box
    leftwards: bool = False
    is_own: bool = False
    characters: dict[int, Box] = field(default_factory=dict)
    """By offset. Marks belong to the letters beside them."""
    aspect: float = 1
    """Of the turned page: its height over its width."""


def placed_lines(
    blocks: Sequence[Block], lines: Sequence[Line], size: tuple[int, int]
) -> tuple[PlacedLine, ...]:
    alignment, levels = Alignment(blocks, lines), [_levelled(line, size) for line in lines]
    words = [word for n in range(len(alignment.passages)) for word in _found(alignment, n, levels)]
    if words and not levels:
        levels = list(_stand_ins(sum(len(word.text) + 1 for word in words), size))
    _fill_in(words, levels)
    placed = []
    for (block, line), run in groupby(words, key=lambda word: (word.block, word.line)):
        level, certainty = levels[line or 0], blocks[block].confidence
        own = tuple(_as_stored(word, level, certainty) for word in run)
        box = around(word.bbox for word in own)
        placed.append(PlacedLine(block, box, own, level.rotation, level.is_own))
    return tuple(placed)


def _levelled(line: Line, size: tuple[int, int]) -> _Level:
    left, top, right, bottom = line.bbox
    is_tall = (bottom - top) * size[1] > 1.5 * (right - left) * size[0]
    is_column = is_tall and len(line.text) > 1 and any(map(is_wide, line.text))
    rotation = line.rotation or 270 * is_column
    level = _Level(rotation, turn_box(line.bbox, rotation), reads_right_to_left(line.text))
    level.is_own = line.source == "text_layer"
    level.aspect = size[0] / size[1] if rotation % 180 else size[1] / size[0]
    end = 0
    for word in line.words or (Word(line.text, line.bbox),):
        if (start := line.text.find(word.text, end)) < 0:
            continue
        end, (left, top, right, bottom) = start + len(word.text), turn_box(word.bbox, rotation)
        letters = [at for at in range(start, end) if line.text[at].isalnum()]
        step, is_reversed = (right - left) / max(end - start, 1), RIGHT_TO_LEFT.search(word.text)
        for at in letters:
            first = 0 if at == letters[0] else at - start
            last = end - start if at == letters[-1] else at - start + 1
            edges = (
                (right - last * step, right - first * step)
                if is_reversed
                else (left + first * step, left + last * step)
            )
            level.characters[at] = edges[0], top, edges[1], bottom
    return level


def _found(alignment: Alignment, index: int, levels: Sequence[_Level]) -> Iterator[_Word]:
    """A passage's words. Those that the page's lines hold have their place."""
    passage, read, page = alignment.passages[index], alignment.read, alignment.page
    places: dict[int, tuple[int, list[Box]]] = {}
    for position in read.of_text(index):
        if (partner := read.partner[position]) == FREE:
            continue
        own, other = read.token_at[position], page.token_at[partner]
        level, first = levels[other.text], other.start + partner - other.position
        # A symbol is a number or a letter. Marks that Unicode composes may shift letters a little.
        stretch = range(other.start, other.end) if other.number else [min(first, other.end - 1)]
        if boxes := [level.characters[at] for at in stretch if at in level.characters]:
            at = min(own.start + position - own.position, own.end - 1)
            covered = range(own.start, own.end) if own.number else [at]
            places.update(dict.fromkeys(covered, (other.text, boxes)))
    text = passage.text
    for offsets in _words_of(passage):
        for piece in _by_line(offsets, places, text):
            word = _Word("".join(text[at] for at in piece), passage.block)
            by_line = defaultdict[int, list[Box]](list)
            for line, boxes in (places[at] for at in piece if at in places):
                by_line[line] += boxes
            letters = sum(text[at].isalnum() for at in piece)
            word.share_found = min(sum(at in places for at in piece) / letters, 1) if letters else 1
            if by_line and word.share_found >= 0.5:
                # A word that is broken at a line's end stands, whole, on its larger part.
                word.line = max(by_line, key=lambda line: len(by_line[line]))
                word.box = around(by_line[word.line])
            yield word


def _words_of(passage: Passage) -> Iterator[list[int]]:
    """As offsets in its text, which parts spans even within a word."""
    word: list[int] = []
    start, may_go_on = 0, False
    for span, printed in zip(passage.spans, passage.printed, strict=True):
        is_plain = span.kind != "latex" and not {"superscript", "subscript"} & set(span.styles)
        for found in (_IN_FORMULA if span.kind == "latex" else _WORD).finditer(printed):
            if word and not (may_go_on and is_plain and found.start() == 0):
                yield word
                word = []
            word += range(start + found.start(), start + found.end())
        may_go_on = is_plain and bool(printed[-1:].strip())
        start += len(printed) + 1
    if word:
        yield word


def _by_line(
    offsets: list[int], places: dict[int, tuple[int, list[Box]]], text: str
) -> Iterator[list[int]]:
    """In a script without spaces, a run of characters goes through many lines."""
    start, line = 0, None
    for n, at in enumerate(offsets):
        if at in places:
            if line not in (None, places[at][0]) and UNSPACED.search(text[at - 1 : at + 1]):
                yield offsets[start:n]
                start = n
            line = places[at][0]
    yield offsets[start:]


def _fill_in(words: list[_Word], levels: list[_Level]) -> None:
    """Words that were not found share the room between their neighbours."""
    used = {word.line for word in words}
    runs = [list(run) for _, run in groupby(words, key=lambda word: word.line is None)]
    for n, run in enumerate(runs):
        if run[0].line is not None:
            continue
        before = runs[n - 1][-1] if n else None
        after = runs[n + 1][0] if n + 1 < len(runs) else None
        rooms = [room for room in _rooms(before, after, levels, used) if _length(room[1]) > 0]
        need = sum(len(word.text) + 1 for word in run)
        if sum(_ems(box, levels[line]) for line, box in rooms) < LEAST_EMS * need:
            rooms = list(_between_lines(before or after, need, levels, is_after=bool(before)))
        used.update(line for line, _ in rooms)
        _spread(run, rooms, levels)


def _rooms(
    before: _Word | None, after: _Word | None, levels: Sequence[_Level], used: set[int | None]
) -> Iterator[tuple[int, Box]]:
    first = -1 if not before or before.line is None else before.line
    last = len(levels) if not after or after.line is None else after.line
    if before and after and first == last:
        left, right = sorted((before.box, after.box))
        yield first, (left[2], left[1], right[0], left[3])
        return
    if before:
        yield (
            first,
            _beside(before.box, levels[first].box, on_the_right=not levels[first].leftwards),
        )
    yield from ((n, levels[n].box) for n in range(first + 1, last) if n not in used)
    if after:
        yield last, _beside(after.box, levels[last].box, on_the_right=levels[last].leftwards)


def _beside(word: Box, line: Box, *, on_the_right: bool) -> Box:
    left, right = (word[2], line[2]) if on_the_right else (line[0], word[0])
    return left, word[1], right, word[3]


def _between_lines(
    anchor: _Word | None, characters: int, levels: list[_Level], *, is_after: bool
) -> Iterator[tuple[int, Box]]:
    """Small, in new lines at the foot or the head of a word."""
    base = levels[anchor.line or 0] if anchor else levels[0]
    left, top, _, bottom = anchor.box if anchor else base.box
    height = min((bottom - top) / 3, USUAL_HEIGHT) or USUAL_HEIGHT
    length = characters * 2 * LEAST_EMS * height * base.aspect
    count = int(length // 0.9) + 1
    left = max(min(left, 0.98 - length / count), 0)
    start = max(min(bottom if is_after else top - count * height, 1 - count * height), 0)
    for n in range(count):
        y = (start + n * height) % (1 - height / 2)
        box = left, y, left + length / count, min(y + height, 1)
        levels.append(_Level(base.rotation, box, base.leftwards, base.is_own, aspect=base.aspect))
        yield len(levels) - 1, box


def _spread(words: list[_Word], rooms: list[tuple[int, Box]], levels: Sequence[_Level]) -> None:
    total, need = sum(_length(box) for _, box in rooms), sum(len(word.text) + 1 for word in words)
    shares: dict[int, list[_Word]] = defaultdict(list)
    at, room, end = 0.0, 0, _length(rooms[0][1])
    for word in words:
        length = total * (len(word.text) + 1) / need
        while at + length / 2 > end and room + 1 < len(rooms):
            room += 1
            end += _length(rooms[room][1])
        shares[room].append(word)
        at += length
    for room, own in shares.items():
        line, (left, top, right, bottom) = rooms[room]
        step, x = (right - left) / (sum(len(word.text) + 1 for word in own) + 1), 1
        for word in own[::-1] if levels[line].leftwards else own:
            word.line, word.box = (
                line,
                (left + x * step, top, left + (x + len(word.text)) * step, bottom),
            )
            x += len(word.text) + 1


def _stand_ins(characters: int, size: tuple[int, int]) -> Iterator[_Level]:
    """For a page on which no line was found."""
    (left, top, right, bottom), count = BODY, characters // 90 + 1
    step = (bottom - top) / count
    for n in range(count):
        box = left, top + n * step, right, top + n * step + min(step, USUAL_HEIGHT)
        yield _Level(0, box, aspect=size[1] / size[0])


def _length(box: Box) -> float:
    return box[2] - box[0]


def _ems(box: Box, level: _Level) -> float:
    return _length(box) / max((box[3] - box[1]) * level.aspect, 1e-4)


def _as_stored(word: _Word, level: _Level, certainty: float | None) -> Word:
    confidence = round(word.share_found * (1 if certainty is None else certainty), 3)
    return Word(word.text, rounded(turn_box(word.box, -level.rotation)), confidence)
