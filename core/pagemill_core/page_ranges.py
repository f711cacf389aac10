"""The `pages` option: `1-3,7,10-`."""

import re
from collections.abc import Iterable
from itertools import groupby

from pagemill_core.as_typed import trimmed
from pagemill_core.errors import InvalidOption, PageOutOfRange

Ranges = list[tuple[int, int | None]]
"""First and last page of each range; the last is None where the range is open."""

_RANGE = re.compile(r"\s*+([0-9]{1,9})\s*+(?:(-)\s*+([0-9]{1,9})?\s*+)?")
_HIGHEST_PAGE = 10**9 - 1
# What word processors and East Asian keyboards make of hyphens, commas and digits.
_PLAIN = str.maketrans("‐‑‒–—―−－～〜，、０１２３４５６７８９", "----------,,0123456789")


def plain_selection(typed: str) -> str:
    return trimmed(typed).translate(_PLAIN).removesuffix(",")


def parse_ranges(selection: str, *, first_page: int = 1) -> Ranges:
    ranges: Ranges = []
    for part in plain_selection(selection).split(","):
        match = _RANGE.fullmatch(part)
        if not match:
            raise InvalidOption(
                f"pages: {part.strip()[:100]!r} is no page or range; write 1-3,7,10-."
            )
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if first < first_page:
            raise InvalidOption(f"pages: pages count from {first_page}.")
        if last is not None and last < first:
            raise InvalidOption(f"pages: {first}-{last} runs backwards; write {last}-{first}.")
        ranges.append((first, last))
    return ranges


def merge_ranges(ranges: Ranges, page_count: int = _HIGHEST_PAGE) -> list[range]:
    """Their pages as ascending, disjoint runs."""
    runs: list[range] = []
    for first, last in sorted(ranges, key=lambda bounds: bounds[0]):
        if (furthest := last or first) > page_count:
            raise PageOutOfRange(
                f"Page {furthest} was asked for, but the document ends at page {page_count}. "
                "Leave the end of a range open, as in 3-, to read to the last page."
            )
        stop = (last or page_count) + 1
        if runs and first <= runs[-1].stop:
            runs[-1] = range(runs[-1].start, max(stop, runs[-1].stop))
        else:
            runs.append(range(first, stop))
    return runs


def select_pages(selection: str | None, page_count: int) -> list[range]:
    return merge_ranges(parse_ranges(selection) if selection else [(1, None)], page_count)


def as_selection(numbers: Iterable[int]) -> str:
    """Takes them in ascending order."""
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
