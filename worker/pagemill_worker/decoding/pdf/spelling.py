"""A PDF's characters as they show: ligatures, the codes of symbol fonts, separate accents."""

import re
import unicodedata
from collections.abc import Callable

from pagemill_core.document.boxes import Box
from pagemill_core.document.choices import EMPTY_BOX, TICKED_BOX

BoxOf = Callable[[int], Box]
"""A character's left, bottom, right and top, by its index in an upright word."""

_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸", _COMBINING, strict=True))
_HAS_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# Word stores the symbols of Wingdings and Symbol by their codes in those fonts.
_SYMBOLS = {
    **dict.fromkeys((0xF06C, 0xF06E, 0xF076, 0xF0A7, 0xF0B7, 0xF0D8), "•"),
    **dict.fromkeys((0xF06F, 0xF071, 0xF0A8), EMPTY_BOX),
    **dict.fromkeys((0xF078, 0xF0FD, 0xF0FE), TICKED_BOX),
    0xF02D: "−",
    0xF0FC: "✓",
}


def as_printed(word: str) -> str:
    # PDFium gives a character beyond the basic plane as two halves.
    word = word.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return word.translate(_LIGATURES).translate(_SYMBOLS)


def with_accents(word: str, box_of: BoxOf) -> str:
    """TeX draws ü as ¨ and u, one over the other."""
    if not _HAS_ACCENT.search(word):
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
