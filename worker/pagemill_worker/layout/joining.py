"""Joins printed lines into running text, and mends the words that they break."""

import re
from collections.abc import Container, Iterable

from pagemill_core.document.spans import LINE_BREAK, Span, Spans
from pagemill_worker.layout.shapes import LineBox
from pagemill_worker.layout.text_patterns import HYPHENS, WORD, is_wide

_ADDRESS = re.compile(r"://|www\.|@")
# As in "short- or long-term", and "Ein- und Ausgang".
_SECOND_COMPOUND = re.compile(r"(?:and|or) \w+-\w|(?:und|oder) [A-ZÄÖÜ]")


class Joiner:
    """The page's other words tell a compound's hyphen from a line break's."""

    def __init__(self, lines: Iterable[LineBox]) -> None:
        self._words = set(WORD.findall(" ".join(line.text for line in lines).lower()))

    def spans(self, lines: Iterable[LineBox], breaks: Container[LineBox] = ()) -> Spans:
        """All of layout's text is made here. Each of `breaks` begins a line of its own."""
        runs: list[list[str]] = []
        for line in lines:
            if not runs or line in breaks:
                runs.append([line.text])
            else:
                runs[-1][-1:] = self._ending(runs[-1][-1], line.text), line.text
        return tuple(span for run in runs for span in (LINE_BREAK, Span("".join(run))))[1:]

    def _ending(self, before: str, after: str) -> str:
        if is_wide(before[-1]) or is_wide(after[0]):
            return before
        if before[-1] not in f"{HYPHENS}—–" or not before[-2:-1].isalnum():
            return before + " "
        heads, tail = WORD.findall(before[-40:].lower()), WORD.match(after)
        if before[-1] in "—–" or not (heads and tail and before[-2].isalpha()):
            return before
        if _ADDRESS.search(before.rpartition(" ")[2]):
            return before
        if _SECOND_COMPOUND.match(after):
            return before + " "
        head, rest = heads[-1], tail[0].lower()
        if before[-1] in "¬\u00ad" or head + rest in self._words:
            return before[:-1]
        compound = f"{head}-{rest}" in self._words or "-" in head + rest
        return before if compound or before[-2].isupper() != after[0].isupper() else before[:-1]
