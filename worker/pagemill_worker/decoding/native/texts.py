"""Plain text, markdown and CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from pagemill_core.document.blocks import Block, Code, Paragraph
from pagemill_core.document.spans import LINE_BREAK, Span
from pagemill_core.errors import TooLarge
from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.native.file import (
    MOST_TEXT_BYTES,
    PAGE_CHARACTERS,
    NativeFile,
    decoded,
    read_bytes,
)
from pagemill_worker.decoding.native.sheets import add_sheet
from pagemill_worker.markup.markdown_blocks import read_markdown
from pagemill_worker.markup.tree import Element

MOST_CELLS, MOST_COLUMNS = 4_000_000, 16_384
MOST_MARKDOWN_BYTES = 16 << 20
DELIMITERS = "\t;,|"
"""Of two that fit alike, the first: decimal commas fit any table of numbers."""

_PAGE_OF_LINES = re.compile(rf"(?s).{{1,{PAGE_CHARACTERS}}}(?:\n|\Z)|.{{1,{PAGE_CHARACTERS}}}")
_FRONT_MATTER = re.compile(r"(?s)\A---\n(\w[\w-]*:.*?)\n---\n")
_LAID_OUT = re.compile(r"^[ \t]{2}|\t|\S {3}")

csv.field_size_limit(MOST_TEXT_BYTES)


def open_text(document: Document) -> NativeFile:
    """A form feed starts a page. Code, and whatever else is laid out with spaces, stays so."""
    text, file = _text_of(document), NativeFile()
    lines = [line for line in text[:100_000].splitlines() if line.strip()]
    is_laid_out = 4 * sum(bool(_LAID_OUT.search(line)) for line in lines) > len(lines)
    for sheet in text.rstrip().split("\f"):
        for page in _PAGE_OF_LINES.findall(printable(sheet)) or [""]:
            blocks = [Code(page.strip("\n").rstrip())] if is_laid_out else paragraphs_of(page)
            file.add_page([Element("div", blocks=tuple(blocks))])
    return file


def open_markdown(document: Document) -> NativeFile:
    text, file = _text_of(document, MOST_MARKDOWN_BYTES), NativeFile()
    text = _FRONT_MATTER.sub(r"```yaml\n\1\n```\n", text)
    file.add_flow(Element("div", blocks=(block,)) for block in read_markdown(text))
    return file


def open_csv(document: Document) -> NativeFile:
    text, file = _text_of(document), NativeFile()
    if declared := re.match(r'(?i)"?sep=(.)"?\n', text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(DELIMITERS, key=lambda each: _fit(text[:200_000], each))
    rows, width = list[list[str]](), 0
    for row in filter(None, _rows(text, delimiter)):
        if (width := max(width, len(row))) > MOST_COLUMNS or width * len(rows) >= MOST_CELLS:
            raise TooLarge(
                f"the table has more than {MOST_CELLS:,} cells or {MOST_COLUMNS:,} columns; "
                "split it into smaller files"
            )
        rows.append([cell.strip() for cell in row])
    add_sheet(file, rows)
    return file


def _text_of(document: Document, most_bytes: int = MOST_TEXT_BYTES) -> str:
    text = decoded(read_bytes(document.path, most_bytes)).removesuffix("\x1a")
    return re.sub(r"\r+\n?", "\n", text)


def paragraphs_of(text: str) -> Iterator[Block]:
    for paragraph in re.split(r"\n\s*\n", text.strip()):
        lines = (Span(line.strip()) for line in paragraph.split("\n"))
        yield Paragraph(tuple(span for line in lines for span in (LINE_BREAK, line))[1:])


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _fit(text: str, delimiter: str) -> int:
    """How many rows it cuts into the same number of cells."""
    widths = Counter(len(row) for row in islice(_rows(text, delimiter), 200) if len(row) > 1)
    return max(widths.values(), default=0)
