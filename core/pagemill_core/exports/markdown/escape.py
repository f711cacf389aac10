"""Plain text to markdown that renders as exactly that text.

Only what would be read as markup is escaped. A backslash is used where even simple consumers undo
it, and a character reference elsewhere: `\\(` and `\\[` would open a formula in many renderers.
"""

import re

_BACKSLASHED = frozenset("*_#$.-")
_NAMED = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}

_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")
_LINE_BREAK = re.compile("\r\n?|[\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")

OPENS_HTML = r"<(?=[A-Za-z/!?]|[^\s<>@]{1,64}@|\Z)"
"""A `<` that may open a tag, a comment or an autolink."""

_INLINE_MARKUP = re.compile(
    rf"""
    (?=[$`<&\\(:*_\#])(?:
        [$`] | {OPENS_HTML}
      | &(?=\#?[A-Za-z0-9]{{1,32}};)
      | \\(?=[!-/:-@\[-`{{-~]|[^\S\n]*+$)
      | (?<=\])[(:]                         # a link's target, or its definition
      | (?<![ ])\* | \*(?![ ]++\S)
      | (?<![^\W_])_ | _(?![^\W_])
      | (?<=[ \t])\#(?=\#*+[^\S\n]*+$)      # would close a heading
    )""",
    re.VERBOSE | re.MULTILINE,
)
_BLOCK_MARKUP = re.compile(
    r"""
    ^(?: \#(?=\#{0,5}(?:\s|$)) | [>|] | [-+*](?=\s|$) | [-=:](?=[-=:| \t]*+$)
       | (?:\A[0-9]{1,9}|0{0,8}1)[.)](?=\s|$) )    # only a 1 interrupts a paragraph
    """,
    re.VERBOSE | re.MULTILINE,
)


def printable(text: str) -> str:
    """With one kind of line break, and without what Postgres, UTF-8 or a terminal chokes on."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub("", _LINE_BREAK.sub("\n", text))


def trimmed_lines(text: str) -> str:
    """Without blank lines, or white space around a line: markdown would read them as structure."""
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def escape_text(text: str) -> str:
    return escape_line_starts(escape_inline(trimmed_lines(printable(text))))


def escape_inline(text: str) -> str:
    """For text that does not start a line."""
    escaped = _INLINE_MARKUP.sub(_escape_last, text)
    return escaped.replace("~", "&#126;") if text.count("~") > 1 else escaped


def escape_line_starts(markdown: str) -> str:
    """Keeps each line from opening a heading, a list, a quotation, a rule or a table."""
    return _BLOCK_MARKUP.sub(_escape_last, markdown)


def escape_character(character: str) -> str:
    if character in _BACKSLASHED:
        return "\\" + character
    return _NAMED.get(character) or f"&#{ord(character)};"


def _escape_last(match: re.Match[str]) -> str:
    return match[0][:-1] + escape_character(match[0][-1])
