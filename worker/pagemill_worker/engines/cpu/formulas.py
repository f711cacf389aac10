"""Reads a displayed equation as LaTeX from where its marks lie.

The recogniser knows only one line, so fractions and limits are cut out and read on their own.
Whatever this cannot account for leaves the equation as the plain text that was first read.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_worker.layout.shapes import Shape
from pagemill_worker.lines.latex import Level, looks_like_formula, to_latex
from pagemill_worker.lines.recognition import Recogniser, Transcript
from pagemill_worker.lines.strips import Strip, skew_of

# In ems.
EQUALS_WIDTH = 0.62
AXIS_HEIGHT = 0.25
"""Of the middle of an equals sign, and of a fraction's bar, above the baseline."""

SURE = 0.7
_OPERATORS = {"Σ": r"\sum", "∑": r"\sum", "∏": r"\prod"}
_DESCENDING = frozenset("fgjpqyQβγζημµξρφχψ")


@dataclass(slots=True, eq=False)
class _Mark(Shape):
    label: int


class _Unclear(Exception):
    pass


def with_formulas(
    page: MatLike, transcripts: Sequence[Transcript], recogniser: Recogniser
) -> list[Transcript]:
    """An equation takes in the numerators and limits that were found as lines of their own."""
    result = list(transcripts)
    skew = skew_of([transcript.strip for transcript in transcripts])
    for transcript in transcripts:
        is_equation = transcript.direction == "across" and looks_like_formula(transcript.text)
        if not is_equation or transcript not in result:
            continue
        try:
            equation = _Equation(page, transcript, skew, recogniser)
            latex = equation.latex()
        except _Unclear:
            continue
        parts = [each for each in result if each is transcript or equation.covers(each.strip)]
        parts.sort(key=lambda each: each.strip.x - each.strip.width / 2)
        text = " ".join(each.text for each in parts)
        whole = replace(transcript, strip=equation.strip, characters=list(text), latex=latex)
        result = [whole, *(each for each in result if each not in parts)]
    return result


class _Equation:
    def __init__(
        self, page: MatLike, transcript: Transcript, skew: float, recogniser: Recogniser
    ) -> None:
        self._recogniser, self._text = recogniser, transcript.text
        line = transcript.strip
        self._window = Strip(line.x, line.y, line.width + 8 * line.height, 4 * line.height, skew)
        grey = cv2.cvtColor(self._window.cut_from(page), cv2.COLOR_BGR2GRAY)
        self._grey = grey if np.median(grey) >= grey.mean() else 255 - grey
        ink = cv2.threshold(self._grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
        _, self._labels, sizes, _ = cv2.connectedComponentsWithStats(ink)
        marks = [
            _Mark(x, y, x + width, y + height, label)
            for label, (x, y, width, height, area) in enumerate(sizes.tolist())
            if label and area > 2
        ]
        x, y = self._window.width / 2, self._window.height / 2
        across, down = line.width / 2, line.height / 2
        seen = Shape(x - across, y - down, x + across, y + down)
        self._axis, self._em = _equals_sign([mark for mark in marks if seen.holds(mark)])
        self._marks = sorted(marks, key=lambda mark: mark.left)
        self._row = self._main_row(seen)
        self._used = set(self._row)

    def latex(self) -> str:
        stacks = {mark: stack for mark in self._row if (stack := self._stack(mark))}
        stacked = {mark for _, *parts in stacks.values() for part in parts for mark in part}
        if stacked & stacks.keys():
            raise _Unclear
        self._used |= stacked
        area = Shape.around(self._used)
        if any(area.holds(mark) for mark in self._marks if mark not in self._used):
            raise _Unclear
        written, run = "", []
        for mark in (mark for mark in self._row if mark not in stacked):
            if mark not in stacks:
                run.append(mark)
                continue
            command, above, below = stacks[mark]
            written += self._read(run, self._axis) + command
            run, upper, lower = [], self._read(above).strip(), self._read(below).strip()
            if command == r"\frac":
                written += f"{{{upper}}}{{{lower}}}"
            else:
                written += (f"_{{{lower}}}" if lower else "") + (f"^{{{upper}}}" if upper else " ")
        return (written + self._read(run, self._axis)).strip()

    @property
    def strip(self) -> Strip:
        """One em high around the axis, as wide as the equation."""
        area, window = Shape.around(self._used), self._window
        x, y = window.point(area.x - window.width / 2, self._axis - window.height / 2)
        return Strip(x, y, area.width, self._em, window.angle)

    def covers(self, other: Strip) -> bool:
        window, area = self._window, Shape.around(self._used)
        cos, sin = math.cos(window.angle), math.sin(window.angle)
        dx, dy = other.x - window.x, other.y - window.y
        x, y = dx * cos + dy * sin + window.width / 2, dy * cos - dx * sin + window.height / 2
        reach = other.width / 2 - other.height
        return area.holds(Shape(x, y, x, y)) and area.left < x - reach and x + reach < area.right

    def _main_row(self, seen: Shape) -> list[_Mark]:
        """The marks near the axis that chain up, without a wide gap, to those already seen."""
        chains: list[list[_Mark]] = []
        end = -math.inf
        for mark in self._marks:
            if abs(mark.y - self._axis) < 0.75 * self._em and mark.height < 3.5 * self._em:
                if mark.left - end > 1.3 * self._em:
                    chains.append([])
                chains[-1].append(mark)
                end = max(end, mark.right)
        row = [mark for chain in chains if any(map(seen.holds, chain)) for mark in chain]
        if row[0].left < self._em or max(m.right for m in row) > self._window.width - self._em:
            raise _Unclear
        return row

    def _stack(self, mark: _Mark) -> tuple[str, list[_Mark], list[_Mark]] | None:
        """A fraction or a large operator, with what stands above and below."""
        em, axis = self._em, self._axis
        if _is_flat(mark) and abs(mark.y - axis) < 0.07 * em:
            command, span = r"\frac", (mark.left - 0.1 * em, mark.right + 0.1 * em)
            clearance, reach = 0.05 * em, 1.45 * em
        elif command := self._operator(mark):
            span = mark.left - 0.3 * em, mark.right + (0.6 if command == r"\int" else 0.3) * em
            clearance, reach = 0.35 * em, mark.height / 2 + em
        else:
            return None
        near = [m for m in self._marks if span[0] <= m.left and m.right <= span[1]]
        above = [m for m in near if axis - reach < m.top and m.bottom < axis - clearance]
        below = [m for m in near if axis + clearance < m.top and m.bottom < axis + reach]
        if command == r"\frac":
            for part in (above, below):
                gap = min((abs(y - axis) for m in part for y in (m.top, m.bottom)), default=em)
                if gap > 0.65 * em or Shape.around(part).height < 0.25 * em:
                    return None
        return command, above, below

    def _operator(self, mark: _Mark) -> str:
        if mark.height < 1.3 * self._em or mark.width < 0.45 * self._em:
            return ""
        # An integral sign runs from its bottom left corner to its top right one.
        ys, xs = np.nonzero(self._labels == mark.label)
        if np.corrcoef(xs, ys)[0, 1] < -0.8 and mark.height > 1.8 * mark.width:
            return r"\int"
        commands = {_OPERATORS[character] for character in self._text if character in _OPERATORS}
        if len(commands) != 1:
            raise _Unclear
        return commands.pop()

    def _read(self, marks: Sequence[_Mark], axis: float | None = None) -> str:
        """One line of marks. Without an `axis`, its first character sets the baseline."""
        if not marks:
            return ""
        glyphs = list(_glyphs(marks))
        if len(glyphs) == 1 and _is_flat(glyphs[0]):
            return "-"
        characters = self._recognise(marks, axis)
        hit = glyphs
        if len(characters) != len(glyphs):
            hit = [min(glyphs, key=lambda g: max(g.left - x, x - g.right)) for _, x in characters]
            if set(glyphs) - set(hit):
                raise _Unclear
        placed = [(c, glyph) for (c, _), glyph in zip(characters, hit, strict=True)]
        letters = [(c, glyph) for c, glyph in placed if c.isalnum()]
        if axis is None:
            first, glyph = (letters or placed)[0]
            baseline = glyph.bottom - 0.2 * self._em * (first in _DESCENDING)
        else:
            feet = (g.bottom for c, g in letters if c not in _DESCENDING and g.top < axis)
            usual = axis + AXIS_HEIGHT * self._em
            plausible = (y for y in feet if -0.14 < (y - usual) / self._em < 0.22)
            baseline = min(plausible, default=usual)
        latex = to_latex([(c, self._level(c, glyph, baseline)) for c, glyph in placed])
        if latex is None:
            raise _Unclear
        return latex

    def _recognise(self, marks: Sequence[_Mark], axis: float | None) -> list[tuple[str, float]]:
        """Each character and its x, from a picture of these marks alone."""
        area, em = Shape.around(marks), self._em
        own = np.isin(self._labels, [mark.label for mark in marks]).astype(np.uint8)
        alone = np.where(cv2.dilate(own, np.ones((3, 3), np.uint8)), self._grey, self._grey.max())
        height = max(area.height + 0.4 * em, 1.3 * em if axis else em)
        strip = Strip(area.x, area.y, area.width + em, height, 0)
        read = self._recogniser.read_level(cv2.cvtColor(alone, cv2.COLOR_GRAY2BGR), strip)
        if read.confidence < SURE or not read.text:
            raise _Unclear
        pairs = zip(read.characters, read.positions, strict=True)
        return [(c, area.x + (at - 0.5) * strip.width) for c, at in pairs if c != " "]

    def _level(self, character: str, glyph: Shape, baseline: float) -> Level:
        top, bottom = (baseline - glyph.top) / self._em, (baseline - glyph.bottom) / self._em
        if character.isalnum():
            if top > 0.8 and bottom < -0.13 and character not in _DESCENDING:
                raise _Unclear  # A subscript under a superscript.
            if bottom > 0.17:
                return "^"
            is_low = bottom < -0.07 and top < (0.4 if character in _DESCENDING else 0.5)
            return "_" if is_low else ""
        rise = (top + bottom) / 2 - AXIS_HEIGHT
        if character in "+-−=()/" and abs(rise) > 0.24:
            return "^" if rise > 0 else "_"
        return ""


def _is_flat(shape: Shape) -> bool:
    return shape.width > 3.5 * shape.height


def _equals_sign(marks: Sequence[_Mark]) -> tuple[float, float]:
    """The axis and the em, from the first pair of like bars."""
    bars = sorted(filter(_is_flat, marks), key=lambda mark: mark.left)
    for bar in bars:
        twins = [
            other
            for other in bars
            if other.overlap_across(bar) > 0.85 * max(other.width, bar.width)
            and abs(other.y - bar.y) < 0.8 * bar.width
        ]
        if len(twins) > 1:
            return Shape.around(twins).y, bar.width / EQUALS_WIDTH
    raise _Unclear


def _glyphs(marks: Sequence[_Mark]) -> Iterator[Shape]:
    """Joins the marks that stand over one another, such as an i and its dot."""
    glyph: Shape = marks[0]
    for mark in marks[1:]:
        dots = mark.bottom <= glyph.top and mark.height < glyph.height / 3 and not _is_flat(mark)
        if mark.overlap_across(glyph) > (-0.5 if dots else 0.6) * min(mark.width, glyph.width):
            glyph = Shape.around([glyph, mark])
        else:
            yield glyph
            glyph = mark
    yield glyph
