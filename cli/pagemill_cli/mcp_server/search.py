"""Finding the passages of one document that answer a query."""

import math
import re
import unicodedata
from collections.abc import Sequence

from pagemill.resources import Chunk


class Passages:
    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks = chunks
        self._texts = [_folded(" ".join([*each.headings[-1:], each.markdown])) for each in chunks]

    def matching(self, query: str) -> list[Chunk]:
        """The whole phrase first, then by how rare the words are that a passage has."""
        phrase, scores = _folded(query), [0.0] * len(self._texts)
        for term in {phrase, *phrase.split()} - {""}:
            # A word may go on, as in the plural. Other scripts may set no space before one.
            start = f" {term}" if term.isascii() else term
            holders = [n for n, text in enumerate(self._texts) if start in f" {text}"]
            for index in holders:
                scores[index] += math.log(1 + len(self._texts) / len(holders))
        order = sorted(range(len(scores)), key=lambda index: -scores[index])
        return [self._chunks[index] for index in order if scores[index]]


def _folded(text: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(
        "".join(x if unicodedata.category(x)[0] in "LMN" else " " for x in plain).split()
    )
