"""Short visits to Postgres. Messages announced during a visit are published after its commit."""

import select
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import psycopg
import sqlalchemy as sa
from psycopg.errors import ConnectionTimeout, ReadOnlySqlTransaction

from pagemill_core.broker.messages import Message
from pagemill_core.errors import Unavailable
from pagemill_core.postgres import fixed_statements
from pagemill_core.postgres.connections import Connection, Connector

Record = TypeVar("Record")
Row: TypeAlias = sa.Row[*tuple[Any, ...]]
Statement: TypeAlias = str | sa.Executable
"""SQL with `:name` parameters, or a statement of SQLAlchemy Core."""

# A process that freezes inside a transaction must not hold its locks for long.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'"
_REFRESH_SECONDS = 5
# What one connection meets of these, the pool's others would meet too.
_SHARED = (
    ReadOnlySqlTransaction,
    ConnectionTimeout,
    # A prepared statement meets a column that a migration has just added.
    psycopg.errors.FeatureNotSupported,
)
_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    sa.exc.TimeoutError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    *_SHARED,
)


class DatabaseUnavailable(Unavailable):
    def __init__(self, cause: BaseException) -> None:
        reason = " ".join(str(cause).split("\n", 1)[0].split())
        super().__init__("The database is not answering. Try again shortly.", reason)


def as_record(kind: type[Record], row: Row, /, **given: Any) -> Record:
    """A dataclass. Each field that is not given is the row's column of the same name."""
    names = (field.name for field in fields(cast(Any, kind)) if field.name not in given)
    return kind(**{name: getattr(row, name) for name in names}, **given)


class _Queries(ABC):
    @abstractmethod
    def rows(self, statement: Statement, /, **values: Any) -> Sequence[Row]: ...

    def row(self, statement: Statement, /, **values: Any) -> Row | None:
        return next(iter(self.rows(statement, **values)), None)

    def one(self, statement: Statement, /, **values: Any) -> Row:
        (row,) = self.rows(statement, **values)
        return row


class Session(_Queries):
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.driver = cast(Connection, connection.connection.dbapi_connection)
        self.messages: list[Message] = []

    def rows(self, statement: Statement, /, **values: Any) -> Sequence[Row]:
        """Raises psycopg's errors, which have a class for each SQLSTATE."""
        if isinstance(statement, str):
            return fixed_statements.run(self.driver, statement, values)
        try:
            result = self.connection.execute(statement, values)
        except sa.exc.DBAPIError as error:
            raise cast(psycopg.Error, error.orig) from None
        return result.all() if result.returns_rows else []

    def announce(self, message: Message) -> None:
        self.messages.append(message)


class Database(_Queries):
    def __init__(
        self,
        url: str,
        publish: Callable[[Sequence[Message]], None] | None = None,
        connections: int = 3,
    ) -> None:
        self._publish = publish
        self._connector = Connector(url)
        self._doubted_at = 0.0
        create_engine = partial(
            sa.create_engine,
            "postgresql+psycopg://",
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            hide_parameters=True,
            use_native_hstore=False,
        )
        self._engine = create_engine(
            creator=self._connector.connect,
            pool_size=connections,
            max_overflow=0,
            pool_timeout=10,
            pool_use_lifo=True,
        )
        sa.event.listen(self._engine.pool, "checkout", self._replace_if_stale)
        self.schema_engine = create_engine(creator=self._patient_connection, poolclass=sa.NullPool)
        """Its statements may take as long as they like."""

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Each statement commits by itself, in one round trip."""
        session = None
        try:
            with self._engine.connect() as connection:
                session = Session(connection)
                try:
                    yield session
                finally:
                    if session.driver.closed:
                        connection.invalidate()
        except (*_PASSING, sa.exc.DBAPIError) as error:
            cause = getattr(error, "orig", error)
            if isinstance(cause, _SHARED):
                self._doubted_at = time.monotonic()
            raise DatabaseUnavailable(cause) from cause
        finally:
            if session and session.messages and self._publish:
                self._publish(session.messages)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Begun on the driver, where its time limit costs no round trip of its own."""
        with self.session() as outer:
            inner = Session(outer.connection)
            try:
                outer.driver.execute(_BEGIN, prepare=False)
                yield inner
            except BaseException:
                _roll_back(outer.driver)
                raise
            outer.driver.commit()
            outer.messages = inner.messages

    def rows(self, statement: Statement, /, **values: Any) -> Sequence[Row]:
        with self.session() as session:
            return session.rows(statement, **values)

    def require_writable(self) -> None:
        with self.session() as session:
            session.driver.require_writable()

    def close(self) -> None:
        self._connector.close()
        self._engine.pool.dispose()

    def _patient_connection(self) -> Connection:
        connection = self._connector.connect()
        connection.is_at_work = None
        return connection

    def _replace_if_stale(
        self, connection: Connection, entry: sa.pool.ConnectionPoolEntry, _: object
    ) -> None:
        """An idle connection has something to read only if its server has gone: no ping needed."""
        incoming = select.poll()
        incoming.register(connection.fileno(), select.POLLIN)
        opened_at = entry.info.setdefault("opened_at", time.monotonic())
        if opened_at < self._doubted_at or incoming.poll(0):
            raise sa.exc.DisconnectionError
        try:
            _refresh(connection, entry.info)
        except ReadOnlySqlTransaction:
            self._doubted_at = time.monotonic()
            raise sa.exc.DisconnectionError from None


def _roll_back(connection: Connection) -> None:
    """A lost connection must not hide the error that ended the transaction."""
    try:
        connection.rollback()
    except psycopg.Error:
        connection.close()


def _refresh(connection: Connection, notes: dict[Any, Any]) -> None:
    now = time.monotonic()
    if now - notes.setdefault("refreshed_at", now) > _REFRESH_SECONDS:
        notes["refreshed_at"] = now
        # A plan that was made for an empty table must not outlive the backlog's arrival for long.
        connection.execute("DISCARD PLANS")
        # A process that is idle, or only reads, learns of a failover here.
        connection.require_writable()
