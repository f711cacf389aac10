"""Tells a model that repeats itself from a page that does.

Documents repeat legitimately: dot leaders, rows of zeros, the blank lines of a form, a refrain. So
a repetition is a loop only when it is more than a page plausibly holds, and how much that is
depends on what repeats and on how the reply ended.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from itertools import pairwise

from rapidfuzz.distance import Prefix

from pagemill_worker.checks.folding import fold, letters
from pagemill_worker.decoding.interface import TextLayer


class Ending(IntEnum):
    CUT_OFF = 0
    """It has failed anyway; what remains is to name the cause and trim the tail."""
    RUNNING = 1
    FINISHED = 2
    """The model found its own way out, which a looping one seldom does."""


class _Unit(Enum):
    PLACED = auto()
    """An element with its box. A page cannot hold many in one place."""
    PROSE = auto()
    ROW = auto()
    """A row of a table or a form, an entry of a layout, or a line without letters."""
    FILLER = auto()
    """Marks, digits or cells that run on within one line."""
    COUNTED = auto()
    """Anything whose numbers step evenly from copy to copy."""


# By ending, the least copies and the least characters outside tags that make a loop.
_LIMITS = {
    _Unit.PLACED: ((3, 0), (6, 0), (10, 0)),
    _Unit.PROSE: ((6, 24), (40, 600), (50, 800)),
    _Unit.ROW: ((50, 0), (120, 0), (160, 0)),
    _Unit.FILLER: ((40, 200), (200, 1500), (300, 2500)),
    _Unit.COUNTED: ((80, 0), (200, 0), (400, 0)),
}
# A whole paragraph needs fewer copies than a line does.
_PARAGRAPH_LIMITS = ((3, 600), (8, 5000), (12, 8000))
_MOST_LETTERS_IN_A_FORM_ROW = 60
_COPIES_AGAINST_THE_LAYER = 10

_SHORTEST_MATCH = 12
_PROBE_EVERY_CHARACTERS = 120

# These open with single characters, not repeats or look-behinds, so that a search skips prose.
_COORDINATES = re.compile(
    r'<loc_\d+>|bbox"?[=:] ?["\[][\d ,.]+["\]]|\((?<=\]\()(?: ?\d+,){3} ?\d+\)'
)
_NUMBER = re.compile(r"\d\d*")
_TAG = re.compile(r"<[^<>]{0,200}>")
_BROKEN_TAG = re.compile(r"\A[^<>]*>|<[^<>]*\Z")
_COMMAND_OR_LINK = re.compile(r"\\[a-zA-Z]|\]\(")
_WORD = re.compile(r"[^\W\d_]+")
_ROW_END = re.compile(r"\n|\},|</tr>|<nl>|<br|\\\\")
_CELL_OR_BLANK = re.compile(r"\||\},|<t[dh]|<[a-z]cel>|&|_\\?_|\. ?\. ?\. ?\.|[☐□…]|\[ \]")


@dataclass(frozen=True, slots=True)
class Repetition:
    start: int
    first_copy_end: int
    end: int

    def trimmed(self, text: str) -> str:
        """The text with one copy left, completed to the end of its line."""
        second_copy = text[self.first_copy_end - 1 : 2 * self.first_copy_end - self.start]
        head = text[: self.first_copy_end + max(second_copy.find("\n"), 0)]
        if "\n" in second_copy:
            return head + text[text.rfind("\n", 0, self.end) + 1 :] * (self.end < len(text))
        return head + text[self.end :]


def find_loop(reply: str, ending: Ending, layer: TextLayer | None = None) -> Repetition | None:
    """A running or cut-off reply is judged by its tail, a finished one throughout.

    The page's own text, where it has any, shows what the page really repeats.
    """
    for mask in (None, _COORDINATES, _NUMBER):
        view, masked = mask.subn("\0", reply) if mask else (reply, 1)
        least_copies, _ = _LIMITS[_Unit.COUNTED if mask is _NUMBER else _Unit.PLACED][ending]
        for start, period, end in _periodic_stretches(view, ending) if masked else ():
            if (copies := (end - start) // period) < least_copies:
                continue
            found = Repetition(*(_unmasked(at, reply, mask) for at in (start, start + period, end)))
            stretch = reply[found.start : found.end]
            if mask is _NUMBER:
                numbers_per_copy = view.count("\0", start, start + period)
                is_loop = _counts_on(stretch, numbers_per_copy, least_copies)
            else:
                sample = stretch[: 2 * (found.first_copy_end - found.start)]
                unit = _unit_of(sample, same_boxes=mask is None)
                is_loop = _exceeds_a_page(stretch, unit, copies, ending) or (
                    unit is _Unit.PROSE and _must_be_in(layer, sample, copies)
                )
            if is_loop and not (layer and _is_in(layer, stretch, copies)):
                return found
    return None


def _periodic_stretches(text: str, ending: Ending) -> Iterator[tuple[int, int, int]]:
    """Start, period and end of each periodic stretch through the end or, if finished, any probe."""
    backwards = text[::-1]
    probes = range(0, len(text) if ending is Ending.FINISHED else 1, _PROBE_EVERY_CHARACTERS)
    seen: dict[int, int] = {}
    for offset in probes:
        tail, matched = backwards[offset:], _SHORTEST_MATCH - 1
        # Each round finds the nearest earlier copy of a longer ending: first a cell, then its row.
        while (period := tail.find(tail[: matched + 1], 1)) > 0:
            matched = Prefix.similarity(tail, tail[period:])
            probe = len(text) - offset
            start = probe - period - matched
            if matched >= 2 * period and seen.get(period) != start:
                seen[period] = start
                yield start, period, probe + Prefix.similarity(text[probe:], text[probe - period :])


def _unmasked(position: int, text: str, mask: re.Pattern[str] | None) -> int:
    """Where a position in the masked view lies in the text."""
    for match in mask.finditer(text) if mask else ():
        if match.start() >= position:
            break
        position += len(match[0]) - 1
    return position


def _unit_of(two_copies: str, *, same_boxes: bool) -> _Unit:
    rest, boxes = _COORDINATES.subn("", two_copies)
    if same_boxes and boxes >= 2 and len(rest) >= _SHORTEST_MATCH:
        return _Unit.PLACED
    most_letters_in_a_row = _MOST_LETTERS_IN_A_FORM_ROW if _CELL_OR_BLANK.search(two_copies) else 0
    # Each word counts once, since a row may say n/a in every cell.
    if sum(len(word) for word in set(_words(two_copies))) > most_letters_in_a_row:
        return _Unit.PROSE
    return _Unit.ROW if _ROW_END.search(two_copies) else _Unit.FILLER


def _words(fragment: str) -> list[str]:
    return _WORD.findall(_TAG.sub(" ", _BROKEN_TAG.sub("", fragment)))


def _exceeds_a_page(stretch: str, unit: _Unit, copies: int, ending: Ending) -> bool:
    characters = len(_TAG.sub(" ", stretch))
    limits = [_LIMITS[unit][ending], *([_PARAGRAPH_LIMITS[ending]] if unit is _Unit.PROSE else [])]
    return any(copies >= least[0] and characters >= least[1] for least in limits)


def _counts_on(stretch: str, numbers_per_copy: int, copies: int) -> bool:
    """Whether each number is constant or a counter. In a real table some column is neither."""
    numbers = [int(digits[-18:]) for digits in _NUMBER.findall(stretch)]
    counts = False
    for index in range(numbers_per_copy):
        # The last number may be unfinished.
        column = numbers[index:-1:numbers_per_copy][-copies:]
        steps = Counter(after - before for before, after in pairwise(column))
        step = max(steps, key=steps.__getitem__, default=0)
        if steps[step] < 0.85 * steps.total():
            return False
        counts = counts or step != 0
    return counts


def _must_be_in(layer: TextLayer | None, two_copies: str, copies: int) -> bool:
    """Whether so many copies, if real, would have to show in the layer, as markup would not."""
    return (
        layer is not None
        and layer.complete
        and copies >= _COPIES_AGAINST_THE_LAYER
        and sum(map(len, _words(two_copies))) >= 2 * _SHORTEST_MATCH
        and not _COMMAND_OR_LINK.search(two_copies)
    )


def _is_in(layer: TextLayer, stretch: str, copies: int) -> bool:
    counts = Counter(letters(fold(word)) for word in _words(stretch))
    word = max((word for word in counts if counts[word] >= copies - 1), key=len, default="")
    page = letters(fold("".join(line.text for line in layer.lines)))
    return len(word) > 2 and page.count(word) >= 0.8 * counts[word]
