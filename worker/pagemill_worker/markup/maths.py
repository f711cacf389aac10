"""Finds formulas, whichever delimiters they come in, and tells them from prices."""

import re

from pagemill_core.document.blocks import Formula
from pagemill_core.document.spans import Span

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
_ENVIRONMENT = r"(?:equation|align|gather|multline)\*?"

DISPLAY_MATHS = rf"""
      \$\$(?!{_NO_LATEX}{_CLOSES_A_BRACKET})
      \s*+(?P<display>(?:[^$\\\n]|\\[\s\S]|\$(?!\$)|{_NOT_BLANK_LINE})++)\s*+\$\$
    | \\\[(?![\d\s,–-]*+\\\])                                   # not the citation \[12\]
      (?![^\W\d_]{{3}}(?:[^\W_]|[ ,.])*+\\\])                   # nor \[sic\]
      \s*+(?P<brackets>(?:[^\\\n]|\\[^\[\]]|{_NOT_BLANK_LINE})++)\s*+\\\]
    | (?P<environment>\\begin\{{(?P<name>{_ENVIRONMENT})\}}
      (?:[^\\]++|\\(?!(?:begin|end)\{{{_ENVIRONMENT}\}}))*+\\end\{{(?P=name)\}})
"""
MATHS = rf"""{DISPLAY_MATHS}
    | \\\((?P<parentheses>(?:[^\\\n]|\\[^()]|{_NOT_BLANK_LINE})++)\\\)
    | \${_SURELY_LATEX}(?P<sure>{_BETWEEN_DOLLARS})(?<!\s)\$
    | \$(?!\s){_NOT_PROSE}
      (?P<tight>{_BETWEEN_DOLLARS})(?<!\s)\$(?!\d)              # not the prices $5 and $6
    | \$(?=[ ]){_LOOKS_LIKE_LATEX}(?P<spaced>{_BETWEEN_DOLLARS})(?<=[ ])\$(?![ ]?\d)
    | \\?\$(?!\s){_LOOKS_LIKE_LATEX}                            # either dollar may be escaped
      (?P<escaped>(?:[^$\\\n]|\\[^$\n])++)(?<!\s)\\?\$(?![A-Za-z0-9])
"""
"""A verbose pattern. The last group that matched holds the LaTeX."""

DISPLAY_GROUPS = ("display", "brackets", "environment")

_MATHS_OR_ESCAPE = re.compile(rf"(?=[$\\])(?:{MATHS} | \\(?P<dollar>\$) | \\\\)", re.VERBOSE)


def formula(latex: str) -> Formula:
    return Formula(inline_formula(latex).text)


def inline_formula(latex: str) -> Span:
    """A lone backslash is the start of a command that was cut off."""
    return Span("" if latex.strip() == "\\" else latex.strip(), "latex")


def spans_with_maths(text: str) -> list[Span]:
    """For plain text in which a model marks formulas, and nothing else."""
    spans, position = [], 0
    for match in _MATHS_OR_ESCAPE.finditer(text):
        if match.lastgroup:
            found = match[match.lastgroup]
            spans.append(Span(text[position : match.start()]))
            spans.append(Span(found) if match["dollar"] else inline_formula(found))
            position = match.end()
    return [*spans, Span(text[position:])]
