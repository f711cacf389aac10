"""Reduces text to what a model's reading and a page's own text can be expected to share."""

import re
import unicodedata

_ACCENT = re.compile(r"[\u0300-\u036f]+")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
