"""What a word's characters say only by their places: raised digits, and separate accents."""

import re
import unicodedata
from collections.abc import Callable

from pagemill_core.document.boxes import Box

BoxOf = Callable[[int], Box]
"""A character's left, bottom, right and top, by its index in an upright word."""

_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸", _COMBINING, strict=True))
_SUPERSCRIPTS = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_LAST_DIGIT = re.compile(r"[0-9](?=[^0-9]*$)")
MAY_DIFFER = re.compile(f".[0-9]|[{''.join(_ACCENTS)}]")


def as_printed(word: str, box_of: BoxOf) -> str:
    return _with_accents(_with_superscripts(word, box_of), box_of)


def _with_superscripts(word: str, box_of: BoxOf) -> str:
    """Or 10³ would be 103."""
    if not (digit := _LAST_DIGIT.search(word)):
        return word
    _, bottom, _, top = box_of(0)

    def is_raised(box: Box) -> bool:
        return box[3] - box[1] < 0.9 * (top - bottom) and box[1] > bottom + 0.2 * (top - bottom)

    start = end = digit.end()
    while start > 1 and is_raised(box_of(start - 1)):
        start -= 1
    return word[:start] + word[start:end].translate(_SUPERSCRIPTS) + word[end:]


def _with_accents(word: str, box_of: BoxOf) -> str:
    """TeX draws ü as ¨ and u, one over the other."""
    if _ACCENTS.keys().isdisjoint(word):
        return word
    letters = list(word)
    for index, accent in enumerate(word):
        if accent not in _ACCENTS:
            continue
        left, _, right, _ = box_of(index)
        for other in (index + 1, index - 1):
            if 0 <= other < len(word) and word[other].isalpha() and word[other] not in _ACCENTS:
                box = box_of(other)
                if box[0] < (left + right) / 2 < box[2]:
                    letter = letters[other].replace("ı", "i") + _ACCENTS[accent]
                    letters[other], letters[index] = unicodedata.normalize("NFC", letter), ""
                    break
    return "".join(letters)
