"""Joins printed lines into running text, and mends the words that they break."""

import re
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Literal

from pagemill_core.document.spans import LINE_BREAK, Span, Spans, coalesced, sliced, space_between
from pagemill_worker.layout.dictionary import is_english
from pagemill_worker.layout.shapes import LineBox
from pagemill_worker.layout.text_patterns import HYPHENS, LEADER, WORD, is_wide

_ADDRESS = re.compile(r"://|www\.|@")
# As in "short- or long-term", and "Ein- und Ausgang".
_SECOND_COMPOUND = re.compile(r"(?:and|or) \w+-\w|(?:und|oder) [A-ZÄÖÜ]")
_SIGN = re.compile(r"(?:^|^[$€£¥] |[^\d\s] )[-−–]$")
_LOOSE_SIGN = re.compile(r"[-−–] [$€£¥]?[0-9][0-9.,\s%]*$")
_AMOUNT = re.compile(r"[$€£¥]\s?\d")
_PATH = re.compile(r"[a-z0-9][\w~%-]*[/.#][\w/]")
_THAI = re.compile("[\u0e01-\u0e5b]{2}")

Joint = Literal["space", "close", "mend"]
"""Between two lines: a space, none, or none and no hyphen either."""


class Joiner:
    """The page's other words, and a dictionary, tell a compound's hyphen from a line break's."""

    def __init__(self, lines: Iterable[LineBox]) -> None:
        self._words = set(WORD.findall(" ".join(line.text for line in lines).lower()))

    def spans(self, lines: Iterable[LineBox], breaks: Container[LineBox] = ()) -> Spans:
        """All of layout's text is made here. Each of `breaks` begins a line of its own."""
        spans: list[Span] = []
        before = ""
        for line in lines:
            if not (own := line.spans):
                continue
            if spans and line in breaks:
                spans.append(LINE_BREAK)
            elif spans and (joint := self._joint(before, spans[-1], line.text, own[0])) == "space":
                spans.append(space_between(spans[-1], own[0]))
            elif spans and joint == "mend" and spans[-1].kind != "latex":
                spans[-1:] = sliced((spans[-1],), 0, -1)
            elif spans and own[0].link and spans[-1].text in own[0].link.url:
                spans[-1] = replace(spans[-1], link=own[0].link)
            spans += own
            before = line.text
        return coalesced(spans)

    def cell(self, lines: Iterable[LineBox]) -> Spans:
        """Without the dots that lead to the next cell, and with a sign close to its figure."""
        spans = self.spans(lines)
        text = "".join(span.text for span in spans)
        if text.endswith(f" {LEADER}"):
            spans = sliced(spans, 0, -2)
        return (
            coalesced(sliced(spans, 0, 1) + sliced(spans, 2)) if _LOOSE_SIGN.match(text) else spans
        )

    def _joint(self, before: str, last: Span, after: str, first: Span) -> Joint:
        if is_wide(before[-1]) or is_wide(after[0]) or _THAI.fullmatch(before[-1] + after[0]):
            return "close"
        word = before.rpartition(" ")[2]
        if _SIGN.search(before) and (after[0].isdigit() or _AMOUNT.match(after)):
            return "close"
        if _ADDRESS.search(word) and _goes_on(word, last, after, first):
            return "close"
        if before[-1] not in f"{HYPHENS}—–" or not before[-2:-1].isalnum():
            return "space"
        heads, tail = WORD.findall(before[-40:].lower()), WORD.match(after)
        if before[-1] in "—–" or not (heads and tail and before[-2].isalpha()):
            return "close"
        if _SECOND_COMPOUND.match(after):
            return "space"
        head, rest = heads[-1], tail[0].lower()
        if before[-1] in "¬\u00ad" or head + rest in self._words:
            return "mend"
        if f"{head}-{rest}" in self._words or before[-2].isupper() != after[0].isupper():
            return "close"
        is_mixed = "-" in head + rest or last.kind == "code"
        head, rest = head.rpartition("-")[2], rest.partition("-")[0]
        if is_english(head + rest) and len(head) > 1:
            return "mend"
        is_compound = len(head) == 1 or (is_english(head) and is_english(rest) and len(rest) > 2)
        return "close" if is_mixed or (is_compound and self._is_in_english(head)) else "mend"

    def _is_in_english(self, head: str) -> bool:
        """Or the word has a single letter before its hyphen, as no language's broken word has."""
        return len(head) == 1 or not self._words.isdisjoint(("the", "and", "of"))


def _goes_on(word: str, last: Span, after: str, first: Span) -> bool:
    """Whether a web address is broken at the line's end."""
    if first.link:
        return word[-3:] + after[:2] in first.link.url
    return word[-1] in "-_=" or (word[-1] in "/." and bool(_PATH.match(after)))
