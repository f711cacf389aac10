"""Reduces text to what a model's reading and a page's own text can be expected to share."""

import html
import re
import unicodedata

_MARKUP = re.compile(
    r"!\[[^\[\]\n]*\]\([^()\n]*\)"  # A picture, with the model's own description.
    r"|(?<=\])\([^()\s]*\)"  # A link's target.
    r"|(?<!\\)</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]*=[^<>]*)?\s?/?>"
    r"|\\(?:begin|end)\{[a-zA-Z*]+\}(?:\{[lcr| ]+\})?"
)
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


def printed(markdown: str) -> str:
    """Roughly what the markdown puts on paper. Punctuation may stay, as it is not compared."""
    text = _COMMAND.sub(
        lambda command: _PRINTED_COMMANDS.get(command[1].lower().removeprefix("var"), " "),
        _MARKUP.sub(" ", markdown),
    )
    return html.unescape(text).replace("\\.", ".")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
