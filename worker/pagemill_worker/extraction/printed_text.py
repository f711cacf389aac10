"""Some pages' words as one text to search, from which each stretch leads back to its place."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from pagemill_core.document.boxes import Box, around
from pagemill_core.document.page import Page
from pagemill_core.resources import FieldSource
from pagemill_worker.checks.folding import fold
from pagemill_worker.checks.passages import passages
from pagemill_worker.extraction.amounts import Amount, amounts_in
from pagemill_worker.extraction.dates import PrintedDate, dates_in
from pagemill_worker.layout.text_patterns import UNSPACED

Span = tuple[int, int]

_DASHES = str.maketrans("−–‑‒٫٬", "----.,")


class _Word(NamedTuple):
    text: str
    page: int
    box: Box | None
    """None if the alignment did not find it among the page's lines."""
    block_box: Box | None
    ends_line: bool


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_DASHES)


def letters_and_digits(text: str) -> str:
    return "".join(each for each in fold(text) if unicodedata.category(each)[0] in "LMN")


class PrintedText:
    def __init__(self, pages: Mapping[int, Page]) -> None:
        self.pages = pages
        self._words = [word for number, page in pages.items() for word in _words(number, page)]
        pieces = [plain(word.text) + ("\n" if word.ends_line else " ") for word in self._words]
        self.text = "".join(pieces)
        self._starts = [0, *accumulate(map(len, pieces))]

    @cached_property
    def amounts(self) -> dict[Decimal, list[Amount]]:
        by_size: dict[Decimal, list[Amount]] = {}
        for amount in amounts_in(self.text):
            for size in amount.sizes:
                by_size.setdefault(size, []).append(amount)
        return by_size

    @cached_property
    def dates(self) -> list[PrintedDate]:
        return sorted(dates_in(self.text), key=lambda date: date.start)

    def find(self, text: str) -> Iterator[Span]:
        """Whole words, whatever their case, accents, spaces and punctuation."""
        wanted, (kept, offsets) = letters_and_digits(text), self._letters
        at = kept.find(wanted) if wanted else -1
        while at >= 0:
            start, end = offsets[at], offsets[at + len(wanted) - 1] + 1
            if self._is_break(start) and self._is_break(end):
                yield start, end
            at = kept.find(wanted, at + 1)

    def sources(self, span: Span) -> list[FieldSource]:
        """One for each page that it touches."""
        found = []
        for page, on_page in groupby(self._within(span), lambda word: word.page):
            words = list(on_page)
            boxes = [x.box for x in words if x.box] or [x.block_box for x in words if x.block_box]
            text = " ".join(word.text for word in words)
            found.append(FieldSource(page=page, bbox=around(boxes) if boxes else None, text=text))
        return found

    def label_of(self, span: Span) -> str:
        """What stands before it, back to the last number, or else over it."""
        before = self.text[max(span[0] - 60, 0) : span[0]]
        label = re.split(r"\d[.,]\d\d(?!\d| ?%)", before)[-1]
        lines = [line for line in label.split("\n") if re.search(r"[^\W\d]{3}", line)]
        return lines[-1] if lines else ""

    def _within(self, span: Span) -> list[_Word]:
        return self._words[
            bisect_right(self._starts, span[0]) - 1 : bisect_left(self._starts, span[1])
        ]

    @cached_property
    def _letters(self) -> tuple[str, list[int]]:
        kept = {each: letters_and_digits(each) for each in set(self.text)}
        offsets = [at for at, each in enumerate(self.text) for _ in kept[each]]
        return "".join(map(kept.__getitem__, self.text)), offsets

    def _is_break(self, at: int) -> bool:
        pair = self.text[max(at - 1, 0) : at + 1]
        if re.search(r"\d[.,]\d", self.text[max(at - 2, 0) : at + 2]) and at:
            return False
        is_word = len(pair) == 2 and (pair.isalpha() or pair.isdecimal())
        return not is_word or bool(UNSPACED.search(pair))


def _words(number: int, page: Page) -> Iterator[_Word]:
    """A figure's words count only where they were seen, as they may be the model's own account."""
    for line in page.placed:
        block = page.blocks[line.block] if line.block < len(page.blocks) else None
        block_box = block.bbox if block else None
        for index, word in enumerate(line.words, start=1):
            box = word.bbox if word.confidence else None
            if box or not (block and block.type == "figure"):
                yield _Word(word.text, number, box, block_box, index == len(line.words))
    for passage in () if page.placed else passages(page.blocks):
        for row in "".join(passage.printed).splitlines():
            words, block_box = row.split(), page.blocks[passage.block].bbox
            for index, text in enumerate(words, start=1):
                yield _Word(text, number, None, block_box, index == len(words))
