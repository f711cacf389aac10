"""Tells a model that repeats itself from a page that does.

Documents repeat legitimately: dot leaders, rows of zeros, the blank lines of a form, a refrain. So
a repetition is a loop only when it is more than a page plausibly holds, and how much that is
depends on what repeats and on how the reply ended.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from rapidfuzz.distance import Prefix


class Ending(Enum):
    CUT_OFF = auto()
    """It has failed anyway; what remains is to name the cause and trim the tail."""
    RUNNING = auto()
    FINISHED = auto()
    """The model found its own way out, which a looping one seldom does."""


class _Unit(Enum):
    PLACED = auto()
    """An element with its box. A page cannot hold many in one place."""
    PROSE = auto()
    ROW = auto()
    """A row of a table or a form, or a line without letters."""
    FILLER = auto()
    """Marks, digits or cells that run on within one line."""
    COUNTED = auto()
    """Anything whose numbers step evenly from copy to copy."""


# The least copies, and the least characters outside tags, that make a loop.
_LIMITS = {
    _Unit.PLACED: {Ending.CUT_OFF: (3, 0), Ending.RUNNING: (6, 0), Ending.FINISHED: (10, 0)},
    _Unit.PROSE: {
        Ending.CUT_OFF: (6, 24),
        Ending.RUNNING: (48, 600),
        Ending.FINISHED: (64, 800),
    },
    _Unit.ROW: {Ending.CUT_OFF: (50, 0), Ending.RUNNING: (120, 0), Ending.FINISHED: (160, 0)},
    _Unit.FILLER: {
        Ending.CUT_OFF: (40, 200),
        Ending.RUNNING: (200, 1500),
        Ending.FINISHED: (300, 2500),
    },
    _Unit.COUNTED: {Ending.CUT_OFF: (80, 0), Ending.RUNNING: (200, 0), Ending.FINISHED: (400, 0)},
}
# A whole paragraph needs fewer copies than a line does.
_PARAGRAPH_CHARACTERS = 200
_PARAGRAPH_COPIES = {Ending.CUT_OFF: 3, Ending.RUNNING: 16, Ending.FINISHED: 24}

_SHORTEST_MATCH = 12
_PROBE_EVERY_CHARACTERS = 120

_COORDINATES = re.compile(r'<loc_\d+>|bbox"?[=:] ?["\[][\d ,.]+["\]]')
_NUMBER = re.compile(r"\d+")
_TAG = re.compile(r"<[^<>]{0,200}>")
_WORD = re.compile(r"[^\W\d_]+")
_ROW_END = re.compile(r"\n|</tr>|<nl>|<br|\\\\")
_CELL_OR_BLANK = re.compile(r"\||<t[dh]|<[a-z]cel>|&|_\\?_|\. ?\. ?\. ?\.|[☐□…]|\[ \]")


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


def find_loop(reply: str, ending: Ending, page_text: str = "") -> Repetition | None:
    """A running or cut-off reply is judged by its tail, a finished one throughout.

    `page_text`, the page's own text where it has any, vouches for what the page really repeats.
    """
    for mask in (None, _COORDINATES, _NUMBER):
        view, masked = mask.subn("\0", reply) if mask else (reply, 1)
        if not masked:
            continue
        for start, period, end in _periodic_stretches(view, ending):
            copies = (end - start) // period
            if copies < _LIMITS[_Unit.COUNTED if mask is _NUMBER else _Unit.PLACED][ending][0]:
                continue
            found = Repetition(*(_unmasked(at, reply, mask) for at in (start, start + period, end)))
            stretch = reply[found.start : found.end]
            if mask is _NUMBER:
                is_loop = _counts_on(stretch, view[start : start + period].count("\0"), ending)
            else:
                sample = reply[found.start : 2 * found.first_copy_end - found.start]
                is_loop = _exceeds_a_page(stretch, sample, copies, ending, same_boxes=not mask)
            if is_loop and not _is_on_the_page(stretch, copies, page_text):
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


def _exceeds_a_page(
    stretch: str, two_copies: str, copies: int, ending: Ending, *, same_boxes: bool
) -> bool:
    characters = len(_TAG.sub(" ", stretch))
    # Without a line end or a cell, a unit may be a fragment of a tag whose bracket lies outside.
    has_words = _WORD.search(_TAG.sub("", two_copies[two_copies.find(">") + 1 :]).split("<")[0])
    if same_boxes and len(_COORDINATES.findall(two_copies)) >= 2 and _TAG.sub("", stretch).strip():
        unit = _Unit.PLACED
    elif has_words and not _CELL_OR_BLANK.search(two_copies):
        unit = _Unit.PROSE
        if characters >= _PARAGRAPH_CHARACTERS * copies and copies >= _PARAGRAPH_COPIES[ending]:
            return True
    else:
        unit = _Unit.ROW if _ROW_END.search(two_copies) else _Unit.FILLER
    least_copies, least_characters = _LIMITS[unit][ending]
    return copies >= least_copies and characters >= least_characters


def _counts_on(stretch: str, numbers_per_copy: int, ending: Ending) -> bool:
    """Whether each number is constant or a counter. In a real table some column is neither."""
    if not numbers_per_copy:
        return False
    numbers = [int(digits[-18:]) for digits in _NUMBER.findall(stretch)]
    least_copies, _ = _LIMITS[_Unit.COUNTED][ending]
    counts = False
    for index in range(numbers_per_copy):
        # The last number may be unfinished.
        column = numbers[index:-1:numbers_per_copy][-least_copies:]
        steps = Counter(after - before for before, after in pairwise(column))
        [(step, occurrences)] = steps.most_common(1)
        if occurrences < 0.85 * steps.total():
            return False
        counts = counts or step != 0
    return counts


def _is_on_the_page(stretch: str, copies: int, page_text: str) -> bool:
    if not page_text:
        return False
    words = Counter(_WORD.findall(_TAG.sub(" ", stretch)))
    repeated = [word for word, count in words.items() if count >= copies - 1]
    if not repeated:
        return False
    word = max(repeated, key=len)
    return len(word) > 2 and page_text.count(word) >= 0.8 * words[word]
