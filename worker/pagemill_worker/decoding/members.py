"""A file inside another."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

_DIGITS = re.compile(r"([0-9]{1,18})")


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    """Unpacked, in bytes."""
    open: Callable[[], IO[bytes]]
    is_picture: bool = False
    """It stands on one of the file's own pages, and has no page to itself."""

    @classmethod
    def of(cls, name: str, data: bytes, *, is_picture: bool = False) -> "Member":
        return cls(name, len(data), lambda: io.BytesIO(data), is_picture)


def in_natural_order(members: list[Member]) -> list[Member]:
    """As a file manager lists them: "page 2" comes before "page 10"."""

    def key(member: Member) -> list[list[int | str]]:
        steps = (_DIGITS.split(step) for step in member.name.casefold().split("/"))
        return [[int(x) if n % 2 else x for n, x in enumerate(pieces)] for pieces in steps]

    return sorted(members, key=key)
