"""Formulas, whichever delimiters they come in, to `$…$` and `$$…$$` on one line."""

import re

from pagemill_core.exports.markdown.escape import OPENS_HTML
from pagemill_worker.profiles.parsers.spans import Span

# Each body stops at the next opening delimiter, so a failed match never rescans a reply. A pattern
# that includes these must itself consume backslash escapes, for the same reason.
_NOT_BLANK_LINE = r"\n(?![ \t]*+\n)"
_BETWEEN_DOLLARS = rf"(?:[^$\\\n]|\\[\s\S]|{_NOT_BLANK_LINE})++"
_LOOKS_LIKE_LATEX = r"(?=[^$]*?(?:[\^_=]|\\[A-Za-z])|[ ]?[A-Za-z][ ]?\\?\$)"
# Between two currency signs, as in `Sales ($m) and costs ($m)` or `10$/kg, or US$ 20`.
_NO_LATEX = r"(?=[^$\\^_={}]*+\$)"
_CLOSES_A_BRACKET = r"[^$(\[]*?\)"
_WORD = r"(?!(?:log|exp|sin|cos|tan|mod|max|min|lim)[ ])(?:[a-z]{3,}+|or|to)"
_NOT_PROSE = rf"(?!{_NO_LATEX}(?:{_CLOSES_A_BRACKET}|[^$(]*?[ ]{_WORD}[ ]))"
# No price starts so, and a digit may therefore follow it, as in `1.2$\pm$0.3`.
_SURELY_LATEX = r"(?=\\[A-Za-z]|\^|_(?!_)|[<>=~+-]\$)"

DISPLAY_MATHS = rf"""
      \$\$(?!{_NO_LATEX}{_CLOSES_A_BRACKET})
      \s*+(?P<display>(?:[^$\\\n]|\\[\s\S]|\$(?!\$)|{_NOT_BLANK_LINE})++)\s*+\$\$
    | \\\[(?![\d\s,–-]*+\\\])                                   # not the citation \[12\]
      (?![^\W\d_]{{3}}(?:[^\W_]|[ ,.])*+\\\])                   # nor \[sic\]
      \s*+(?P<brackets>(?:[^\\\n]|\\[^\[\]]|{_NOT_BLANK_LINE})++)\s*+\\\]
"""
MATHS = rf"""{DISPLAY_MATHS}
    | \\\((?P<parentheses>(?:[^\\\n]|\\[^()]|{_NOT_BLANK_LINE})++)\\\)
    | \${_SURELY_LATEX}(?P<sure>{_BETWEEN_DOLLARS})(?<!\s)\$
    | \$(?!\s){_NOT_PROSE}
      (?P<tight>{_BETWEEN_DOLLARS})(?<!\s)\$(?!\d)              # not the prices $5 and $6
    | \$(?=[ ]){_LOOKS_LIKE_LATEX}(?P<spaced>{_BETWEEN_DOLLARS})(?<=[ ])\$(?![ ]?\d)
    | \\\$(?!\s){_LOOKS_LIKE_LATEX}(?P<escaped>(?:[^$\\\n]|\\[^$\n])++)(?<!\s)\\\$(?![A-Za-z0-9])
"""
"""A verbose pattern. The group that matched is one of `MATHS_GROUPS`, and holds the LaTeX."""

DISPLAY_GROUPS = ("display", "brackets")
MATHS_GROUPS = (*DISPLAY_GROUPS, "parentheses", "sure", "tight", "spaced", "escaped")

_MATHS_OR_ESCAPE = re.compile(rf"(?=[$\\])(?:{MATHS} | \\(?P<dollar>\$) | \\\\)", re.VERBOSE)
_ESCAPE_OR_DOLLARS = re.compile(r"\\.|\\\Z|\$((?:[^$\\]|\\.)++)\$|\$")
_READ_AS_MARKUP = re.compile(rf"{OPENS_HTML}|!(?=\[)|\](?=[(:])")


def inline_maths(latex: str) -> str:
    body = _contained(latex)
    return f"${body}$" if body else ""


def display_maths(latex: str) -> str:
    body = _contained(latex)
    return f"$${body}$$" if body else ""


def spans_with_maths(text: str) -> list[Span]:
    """For plain text in which a model marks formulas, and nothing else."""
    spans, position = [], 0
    for match in _MATHS_OR_ESCAPE.finditer(text):
        if match.lastgroup:
            spans.append(Span("text", text[position : match.start()]))
            found = match[match.lastgroup]
            spans.append(
                Span("text", found) if match["dollar"] else Span("markup", inline_maths(found))
            )
            position = match.end()
    return [*spans, Span("text", text[position:])]


def _contained(latex: str) -> str:
    """LaTeX that ends with its delimiters, and is harmless where formulas are not rendered.

    LaTeX ignores the space that keeps `<b` from being a tag and `](` from being a link.
    """
    body = _ESCAPE_OR_DOLLARS.sub(_without_dollars, " ".join(latex.split()))
    return _READ_AS_MARKUP.sub(r"\g<0> ", body).strip()


def _without_dollars(match: re.Match[str]) -> str:
    if match[1]:
        return rf"\({match[1]}\)"
    return {"$": r"\$", "\\": ""}.get(match[0], match[0])
