"""Reduces text to what a model's reading and a page's own text can be expected to share."""

import re
import unicodedata

from pagemill_core.document import blocks
from pagemill_core.document.spans import Spans
from pagemill_core.exports.text import block_text

_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{[a-zA-Z*]+\}(?:\{[lcr| ]+\})?")
_COMMAND = re.compile(r"\\([a-zA-Z]+)")
_PRINTED_COMMANDS = {
    **{name: name for name in "sin cos tan cot sec csc log ln exp lim max min sup inf det".split()},  # noqa: SIM905
    **{
        unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
_ACCENT = re.compile(r"[\u0300-\u036f]+")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def printed(block: blocks.Block) -> str:
    """Roughly what the block puts on paper. Punctuation may stay, as it is not compared."""
    match block:
        case blocks.Paragraph() | blocks.Heading():
            return _spans(block.spans)
        case blocks.Formula():
            return _symbols(block.latex)
        case blocks.Table():
            parts = [_spans(cell.spans) for row in block.rows for cell in row]
        case blocks.List():
            parts = [x for i in block.items for x in (i.number or "", *map(printed, i.blocks))]
        case blocks.Group() | blocks.Figure():
            parts = list(map(printed, block.blocks))
        case _:
            return block_text(block)
    return "\n".join(parts)


def _spans(spans: Spans) -> str:
    """Set apart, so that a raised digit does not join the number before it."""
    return " ".join(_symbols(span.text) if span.kind == "latex" else span.text for span in spans)


def _symbols(latex: str) -> str:
    return _COMMAND.sub(
        lambda command: _PRINTED_COMMANDS.get(command[1].lower().removeprefix("var"), " "),
        _ENVIRONMENT.sub(" ", latex),
    )


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
