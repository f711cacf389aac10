"""Cuts a document into parts that each fit the model's context."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pagemill_core.document.page import Page
from pagemill_core.exports.text import blocks_text

# A digit is a token in most vocabularies. Beyond ASCII, a letter may well be one.
_TOKEN = re.compile(r"[A-Za-z]{1,5}|[!-/:-@\[-`{-~]{1,2}|\S|\n")
_STRETCH = re.compile(r".{1,400}(?:\s|$)|.{1,400}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Row:
    """A line of a page's text, or a stretch of a long one."""

    number: int
    page: Page
    text: str
    tokens: int


@dataclass(frozen=True, slots=True)
class Part:
    rows: tuple[Row, ...]

    @property
    def text(self) -> str:
        return "".join(row.text for row in self.rows).strip()

    @property
    def pages(self) -> dict[int, Page]:
        return {row.number: row.page for row in self.rows}

    def halves(self) -> tuple["Part", ...]:
        middle = len(self.rows) // 2
        return (Part(self.rows[:middle]), Part(self.rows[middle:])) if middle else ()


def tokens_in(text: str) -> int:
    """A guess on the high side, since the worker has no tokenizer."""
    return len(_TOKEN.findall(text))


def parts_of(pages: Iterable[tuple[int, Page]], most_tokens: int) -> Iterator[Part]:
    """A part ends with a page where it can. Rows never repeat, so neither do a list's items."""
    rows: list[Row] = []
    size = 0
    for number, page in pages:
        own = list(_rows(number, page))
        if rows and size + sum(row.tokens for row in own) > most_tokens:
            yield Part(tuple(rows))
            rows, size = [], 0
        for row in own:
            if rows and size + row.tokens > most_tokens:
                yield Part(tuple(rows))
                rows, size = [], 0
            rows.append(row)
            size += row.tokens
    if rows:
        yield Part(tuple(rows))


def _rows(number: int, page: Page) -> Iterator[Row]:
    if text := blocks_text(page.blocks).strip():
        for line in f"{text}\n\n".splitlines(keepends=True):
            for stretch in _STRETCH.findall(line):
                yield Row(number, page, stretch, tokens_in(stretch))
