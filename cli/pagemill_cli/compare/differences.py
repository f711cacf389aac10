"""The pages that two profiles read differently."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from rapidfuzz.distance import Levenshtein

from pagemill.resources import Page
from pagemill_cli.compare.trial import Trial

# Marks of emphasis, headings and tables are no part of what was read.
_WORD = re.compile(r"[-−]?\d+(?:[.,]\d+)*|[\u3000-\u9fff]|[^\W\d_]+")
_MARKUP = re.compile(r"</?(?:table|thead|tbody|t[rdh]|br|su[bp]|[biu])\b[^<>]*>|<!--.*?-->")


@dataclass(frozen=True, slots=True)
class Difference:
    document: str
    readings: tuple[Page, Page]
    share: float
    """Of the words, from 0 to 1."""
    numbers: int
    """Those that one reading has and the other lacks."""

    def figures(self) -> dict[str, Any]:
        notes = [fate(page) or "-" for page in self.readings]
        return {
            "document": self.document,
            "page": self.readings[0].number,
            "words_differing": round(self.share, 3),
            "numbers_differing": self.numbers,
            "warnings": " / ".join(notes),
        }


def fate(page: Page) -> str:
    return f"failed: {page.error.code}" if page.error else ", ".join(page.warnings)


def differences(one: Trial, other: Trial) -> list[Difference]:
    """The greatest first."""
    found = []
    for label in one.pages.keys() & other.pages.keys():
        for readings in zip(one.pages[label], other.pages[label], strict=False):
            words = [_WORD.findall(_MARKUP.sub(" ", page.markdown or "")) for page in readings]
            first, second = (Counter(x for x in own if x[-1].isdigit()) for own in words)
            numbers = max((first - second).total(), (second - first).total())
            share = Levenshtein.normalized_distance(words[0], words[1])
            if share or readings[0].status != readings[1].status:
                found.append(Difference(label, readings, share, numbers))
    return sorted(found, key=lambda x: (-x.share, -x.numbers, x.document, x.readings[0].number))
