"""Public identifiers: unguessable, and safe in a URL, a header or an object key."""

import secrets


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(12)}"
