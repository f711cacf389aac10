"""Runs SQL text on psycopg itself. It has no types to convert, and most statements are such.

Through SQLAlchemy's execution, a one-page job took a twentieth more CPU.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import psycopg
import sqlalchemy as sa

from pagemill_core.postgres.connections import Connection

_DIALECT = sa.create_engine("postgresql+psycopg://").dialect


def run(connection: Connection, statement: str, values: Mapping[str, Any]) -> list[Any]:
    """Returns named tuples. A statement without a result has no row number."""
    if (cursor := connection.cursors.get(statement)) is None:
        cursor = connection.cursors[statement] = connection.cursor(row_factory=_row_maker)
    cursor.execute(_for_driver(statement), values)
    return [] if cursor.rownumber is None else cursor.fetchall()


def as_text(statement: sa.Select[*tuple[Any, ...]]) -> str:
    """Of a statement that is built once and run often. Its parameters are text: `:name`."""
    return statement.compile(dialect=_DIALECT, compile_kwargs={"literal_binds": True}).string


@lru_cache(512)
def _for_driver(statement: str) -> bytes:
    return sa.text(statement).compile(dialect=_DIALECT).string.encode()


def _row_maker(cursor: psycopg.Cursor[Any]) -> Callable[[Sequence[Any]], Any]:
    result = cursor.pgresult
    return _named(tuple(map(result.fname, range(result.nfields))) if result else ())


@lru_cache(512)
def _named(columns: tuple[bytes, ...]) -> Callable[[Sequence[Any]], Any]:
    """Unlike psycopg's own, it lets columns share a name, as two sums do."""
    row: Any = namedtuple("Row", [name.decode() for name in columns], rename=True)  # type: ignore[misc]
    return row._make
