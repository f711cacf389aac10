"""Values as people type and paste them. Not for passwords, or for users' own names for things."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator

# Nothing above U+3000 is a space. The rest do not show: zero-width and direction marks, the BOM.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + (
    "\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u2060\ufeff"
)
_SCHEME = re.compile(r"(?:s3|data):", re.IGNORECASE | re.ASCII)


def trimmed(text: str) -> str:
    return text.strip(_PADDING)


def keyword(text: str) -> str:
    """One of a set of names, all of which are in lower case."""
    return trimmed(text).lower()


def _url(text: str) -> str:
    url = trimmed(text)
    scheme = _SCHEME.match(url)
    if scheme and not scheme[0].islower():
        url = scheme[0].lower() + url[scheme.end() :]
    if not url.startswith("data:") and ("\r" in url or "\n" in url):
        raise ValueError("it holds a line break. Give one URL, on one line")
    return url


def _keyword_if_text(value: Any) -> Any:
    return keyword(value) if isinstance(value, str) else value


Choices = TypeVar("Choices")

Keyword = Annotated[Choices, BeforeValidator(_keyword_if_text)]
"""For pydantic, as in `Keyword[Literal["low", "high"]]`."""
Url = Annotated[str, AfterValidator(_url)]
"""For pydantic. Whether it is a URL that may be used is checked where it is used."""
