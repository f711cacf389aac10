"""Lists, and the cursors that page through them."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel

Item = TypeVar("Item")
Entry = TypeVar("Entry")

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{0,18}$", description="An earlier reply's `next_cursor`.")
]
DEFAULT_LIMIT = 100


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None


def listing(
    entries: Sequence[Entry],
    limit: int,
    item: Callable[[Entry], Item],
    place: Callable[[Entry], int],
) -> Listing[Item]:
    """`entries` were read with `limit + 1`; the extra one only shows that there are more."""
    shown = entries[:limit]
    cursor = str(place(shown[-1])) if len(entries) > limit else None
    return Listing(items=[item(entry) for entry in shown], next_cursor=cursor)


def part_of(items: Sequence[Item], limit: int, cursor: str | None) -> Listing[Item]:
    """For a short list, which is read whole."""
    rest = list(enumerate(items, start=1))[int(cursor or 0) :]
    return listing(rest, limit, lambda entry: entry[1], lambda entry: entry[0])
