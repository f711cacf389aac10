"""English words, by which a broken or damaged word is told from a whole one."""

from functools import cache

from spellchecker import SpellChecker


def is_english(word: str) -> bool:
    return word.isascii() and word in _dictionary()


@cache
def _dictionary() -> SpellChecker:
    return SpellChecker("en")
