"""Texts as one string of symbols, in which spaces, punctuation, case and accents play no part.

A letter is a symbol, and so is a whole number: one wrong digit makes it another number.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, compress
from typing import NamedTuple

from pagemill_worker.checks import folding

FREE = -1
IDEOGRAPH_LETTERS = 3
"""An ideograph says as much as about this many letters of an alphabet."""

_FIRST_NUMBER_SYMBOL, _NUMBER_SYMBOLS = 0xF0000, 0x1FFFF
_TOKEN = re.compile(r"([0-9]+(?:[.,][0-9]+)*)|[^\W\d_]+")
_IDEOGRAPH = re.compile(r"[\u3040-\u9fff]")
# One character for one, so that offsets hold.
_PLAIN: dict[int, str | int] = {
    **{c: str(unicodedata.digit(chr(c))) for c in range(0x10000) if chr(c).isdigit()},
    **str.maketrans("−–—‒‐‑－．（）٫٬", "-------.().,"),
}


class Token(NamedTuple):
    """A word or a number."""

    text: int
    """The index of the text that holds it, from `start` to `end`."""
    start: int
    end: int
    position: int
    """Of its first symbol."""
    number: str | None
    """In ASCII digits, with its separators."""

    @property
    def digits(self) -> str:
        return (self.number or "").replace(".", "").replace(",", "")


class Symbols:
    """One side of an alignment. Both share `numbers`, which gives each number its symbol."""

    def __init__(self, texts: Sequence[str], numbers: dict[str, str]) -> None:
        self.texts = texts
        self.token_at: list[Token] = []
        self.numbers: list[Token] = []
        self._starts = [0]
        self._sizes: list[int] = []
        pieces = []
        sizes: tuple[int, ...]
        for index, text in enumerate(texts):
            for found in _TOKEN.finditer(plain(text)):
                token = Token(index, *found.span(), len(self._sizes), found[1])
                if token.number:
                    unused = chr(_FIRST_NUMBER_SYMBOL + len(numbers) % _NUMBER_SYMBOLS)
                    piece, sizes = numbers.setdefault(token.number, unused), (len(token.digits),)
                    self.numbers.append(token)
                else:
                    piece, sizes = _word(found[0])
                pieces.append(piece)
                self._sizes += sizes
                self.token_at += [token] * len(piece)
            self._starts.append(len(self._sizes))
        self._ends = [0, *accumulate(self._sizes)]
        self.string = "".join(pieces)
        self.partner = [FREE] * len(self.string)
        """For each symbol, its position on the other side."""

    def __len__(self) -> int:
        return len(self.string)

    def of_text(self, index: int) -> range:
        return range(self._starts[index], self._starts[index + 1])

    def size(self, part: range) -> int:
        """In letters and digits."""
        return self._ends[part.stop] - self._ends[part.start]

    def free_size(self, part: range) -> int:
        partners = self.partner[part.start : part.stop]
        if FREE not in partners:
            return 0
        return sum(compress(self._sizes[part.start : part.stop], map(FREE.__eq__, partners)))

    def is_free(self, position: int) -> bool:
        return 0 <= position < len(self.partner) and self.partner[position] == FREE

    def free_runs(self, part: range) -> Iterator[range]:
        start = part.start
        while FREE in self.partner[start : part.stop]:
            start = end = self.partner.index(FREE, start)
            while end < part.stop and self.partner[end] == FREE:
                end += 1
            yield range(start, end)
            start = end

    def starts_token(self, position: int) -> bool:
        return position == len(self) or self.token_at[position].position == position

    def excerpt(self, part: range) -> str:
        """As it was written, in whole words."""
        first, last = self.token_at[part.start], self.token_at[part.stop - 1]
        texts = list(self.texts[first.text : last.text + 1])
        texts[-1] = texts[-1][: last.end]
        texts[0] = texts[0][first.start :]
        return " ".join(" ".join(texts).split())


def plain(text: str) -> str:
    """With the digits, signs and brackets of any script in ASCII."""
    return text if text.isascii() else text.translate(_PLAIN)


@lru_cache(maxsize=8192)
def _word(word: str) -> tuple[str, tuple[int, ...]]:
    letters = folding.letters(folding.fold(word))
    return letters, tuple(IDEOGRAPH_LETTERS if _IDEOGRAPH.match(x) else 1 for x in letters)
