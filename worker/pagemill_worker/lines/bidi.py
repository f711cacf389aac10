"""From the order in which a line is printed to the order in which it is read."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TypeVar

T = TypeVar("T")

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LETTER = re.compile(r"[^\W\d_]")
_BRACKET = re.compile(r"(?:(?<=\s)|^)[)\]}](?=\w)|(?<=\S)[(\[{](?=[\s.,:;!?،؛؟]|$)")
_MIRRORED = str.maketrans("()[]{}", ")(][}{")


def reads_right_to_left(text: str) -> bool:
    return 2 * len(RIGHT_TO_LEFT.findall(text)) > len(_LETTER.findall(text))


def in_reading_order(
    items: Sequence[T], text_of: Callable[[T], str], *, leftwards: bool
) -> list[T]:
    """Takes words from left to right, and the direction of their line.

    What runs against that direction keeps the numbers and marks that lie inside it.
    """
    ordered = list(items[::-1] if leftwards else items)
    against = [_runs_against(text_of(item), leftwards) for item in ordered]
    at = 0
    for verdict, group in groupby(list(against)):
        end = at + len(list(group))
        if verdict is None:
            is_inside = at > 0 and end < len(against) and against[at - 1] and against[end]
            against[at:end] = [is_inside] * (end - at)
        at = end
    pairs = groupby(zip(against, ordered, strict=True), key=lambda pair: bool(pair[0]))
    return [item for turn, run in pairs for _, item in list(run)[:: -1 if turn else 1]]


def with_brackets_facing(text: str) -> str:
    """A right-to-left line may store a bracket by its shape or by its meaning."""
    return _BRACKET.sub(lambda bracket: bracket[0].translate(_MIRRORED), text)


def _runs_against(text: str, leftwards: bool) -> bool | None:
    """None where it has no direction of its own."""
    if RIGHT_TO_LEFT.search(text):
        return not leftwards
    return leftwards if _LETTER.search(text) else None
