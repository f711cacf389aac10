"""Lists, and the cursors that page through them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel

Item = TypeVar("Item")
Entry = TypeVar("Entry")

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{0,18}$", description="An earlier reply's `next_cursor`.")
]


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None


@dataclass(frozen=True, slots=True)
class Window:
    """The part of a list that a request asks for."""

    limit: int
    cursor: int | None

    def listing(
        self, entries: Sequence[Entry], item: Callable[[Entry], Item], place: Callable[[Entry], int]
    ) -> Listing[Item]:
        """`entries` were read with `limit + 1`; the extra one only shows that there are more."""
        shown = entries[: self.limit]
        cursor = str(place(shown[-1])) if len(entries) > self.limit else None
        return Listing(items=[item(entry) for entry in shown], next_cursor=cursor)

    def part_of(self, items: Sequence[Item]) -> Listing[Item]:
        """For a short list, which is read whole."""
        rest = list(enumerate(items, start=1))[self.cursor :]
        return self.listing(rest, lambda entry: entry[1], lambda entry: entry[0])


async def _window(limit: Limit = 100, cursor: Cursor = None) -> Window:
    return Window(limit, int(cursor) if cursor else None)


Paging = Annotated[Window, Depends(_window)]
