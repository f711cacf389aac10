"""LaTeX between dollar signs."""

import re

from pagemill_core.exports.markdown.escape import OPENS_HTML, printable

_ESCAPE_OR_DOLLARS = re.compile(r"\\.|\\\Z|\$((?:[^$\\]|\\.)++)\$|\$")
_READ_AS_MARKUP = re.compile(rf"{OPENS_HTML}|!(?=\[)|\](?=[(:])")


def delimited(latex: str, dollars: str) -> str:
    """On one line. It ends with its delimiters, and is harmless where formulas are not rendered.

    LaTeX ignores the space that keeps `<b` from being a tag and `](` from being a link.
    """
    # A backtick could open a code span that hides the end of a tag. TeX sets it as this quote.
    body = " ".join(printable(latex).split()).replace("\\`", "\\grave ").replace("`", "‘")
    body = _ESCAPE_OR_DOLLARS.sub(_without_dollars, body)
    body = _READ_AS_MARKUP.sub(r"\g<0> ", body).strip()
    return f"{dollars}{body}{dollars}" if body else ""


def _without_dollars(match: re.Match[str]) -> str:
    if match[1]:
        return rf"\({match[1]}\)"
    return {"$": r"\$", "\\": ""}.get(match[0], match[0])
