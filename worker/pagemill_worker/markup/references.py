"""HTML character references to the characters that they stand for."""

import html
import re
from html.entities import html5

from pagemill_core.exports.markdown.escape import printable

_REFERENCE = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")


def resolve_references(text: str) -> str:
    """Stricter than `html.unescape`, which reads `?a=1&copy=2` as holding a copyright sign."""
    return _REFERENCE.sub(_character, text)


def _character(match: re.Match[str]) -> str:
    if match[0].startswith("&#"):
        return printable(html.unescape(match[0]))
    return html5.get(match[0][1:], match[0])
