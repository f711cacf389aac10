"""Running SQL with `:name` parameters on one connection.

Statements go straight to psycopg. SQLAlchemy, which keeps the pool and the schema, would double
their cost, and that cost is paid for every page.
"""

import re
from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

import psycopg

from pagemill_core.broker.messages import Message
from pagemill_core.postgres.connections import Connection

if TYPE_CHECKING:

    class Row(tuple[Any, ...]):
        def __getattr__(self, column: str) -> Any: ...

        def _asdict(self) -> dict[str, Any]: ...

else:
    Row = tuple

Cursors = dict[bytes, psycopg.RawCursor[Any]]
"""A connection's cursor for each statement. It keeps the adapters for that statement's types."""

_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]\w*)")


class Session:
    def __init__(self, connection: Connection, cursors: Cursors) -> None:
        self.connection, self.cursors = connection, cursors
        self.messages: list[Message] = []

    def rows(self, sql: str, /, **values: Any) -> Sequence[Row]:
        """Named tuples. Values that the statement does not name are ignored."""
        statement, names = _numbered(sql)
        if (cursor := self.cursors.get(statement)) is None:
            cursor = self.cursors[statement] = psycopg.RawCursor(self.connection)
        result = cursor.execute(statement, [values[name] for name in names]).pgresult
        if result is None or not result.ntuples:
            return []
        make_row = _row_maker(*map(result.fname, range(result.nfields)))
        return list(map(make_row, cursor.fetchall()))

    def row(self, sql: str, /, **values: Any) -> Row | None:
        return next(iter(self.rows(sql, **values)), None)

    def one(self, sql: str, /, **values: Any) -> Row:
        (row,) = self.rows(sql, **values)
        return row

    def announce(self, message: Message) -> None:
        self.messages.append(message)


@lru_cache(512)
def _numbered(sql: str) -> tuple[bytes, list[str]]:
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql).encode(), names


@lru_cache(512)
def _row_maker(*columns: bytes) -> Callable[[Sequence[Any]], Row]:
    row_type = cast(Any, namedtuple)("Row", [name.decode() for name in columns], rename=True)
    return cast(Callable[[Sequence[Any]], Row], row_type._make)
