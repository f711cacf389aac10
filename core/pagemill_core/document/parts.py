"""The files that a job's pages come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Part:
    """The document itself, or a file inside it."""

    pages: int
    name: str | None = None
    member: tuple[int, ...] = ()
    """Its index in each container, from the outermost."""
    is_native: bool = False
    """Its pages need no model, so a coordinator takes them."""
    is_unopened: bool = False
    """It gets one page, which fails with the reason."""


class Place(NamedTuple):
    """Of a page that comes from a file inside the document. Empty for any other."""

    member: tuple[int, ...] = ()
    page: int | None = None
    """Within that file. 0 if it could not be opened."""

    @classmethod
    def of(cls, stored: Sequence[int] | None) -> "Place":
        return cls(tuple(stored[:-1]), stored[-1]) if stored else cls()
