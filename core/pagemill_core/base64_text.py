"""A document that comes as base64."""

import base64
from collections.abc import Iterator

from pagemill_core.errors import InvalidOption
from pagemill_core.settings import MIB


def decode_base64(text: str) -> Iterator[bytes]:
    """Takes a data URI, line breaks, the URL-safe alphabet and missing padding."""
    start = text.find(",") + 1 if text.startswith("data:") else 0
    carried = ""
    try:
        for offset in range(start, len(text), MIB):
            piece = carried + "".join(text[offset : offset + MIB].split())
            whole = len(piece) - len(piece) % 4
            yield base64.b64decode(piece[:whole], b"-_", validate=True)
            carried = piece[whole:]
        yield base64.b64decode(carried + "=" * (-len(carried) % 4), b"-_", validate=True)
    except ValueError:
        raise InvalidOption("base64: it is not valid base64.") from None
