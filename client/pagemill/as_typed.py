"""Values as people type and paste them, where the client acts on one before the service sees it."""

# Nothing above U+3000 is a space. The rest do not show: zero-width and direction marks, the BOM.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + (
    "\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u2060\ufeff"
)


def trimmed(text: str) -> str:
    return text.strip(_PADDING)


def keyword(text: str) -> str:
    """One of a set of names, all of which are in lower case."""
    return trimmed(text).lower()
