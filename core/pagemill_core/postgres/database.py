"""Short visits to Postgres. Messages announced during a visit are published after its commit."""

import select
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, cast

import psycopg
import sqlalchemy as sa
from psycopg.errors import ConnectionTimeout, ReadOnlySqlTransaction

from pagemill_core.broker.messages import Message
from pagemill_core.errors import Unavailable
from pagemill_core.postgres.connections import Connection, Connector
from pagemill_core.postgres.session import Row, Session

__all__ = ["Database", "DatabaseUnavailable", "Row", "Session"]

# A process that freezes inside a transaction must not hold its locks for long.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'"
_REFRESH_SECONDS = 5
_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    sa.exc.OperationalError,
    sa.exc.TimeoutError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    ReadOnlySqlTransaction,
    # A prepared statement meets a column that a migration has just added.
    psycopg.errors.FeatureNotSupported,
)


class DatabaseUnavailable(Unavailable):
    def __init__(self, cause: BaseException) -> None:
        reason = " ".join(str(cause).split("\n", 1)[0].split())
        super().__init__("The database is not answering. Try again shortly.", reason)


class Database:
    def __init__(
        self,
        url: str,
        publish: Callable[[Sequence[Message]], None] | None = None,
        connections: int = 3,
    ) -> None:
        self._publish = publish
        self._connector = Connector(url)
        self._doubted_at = 0.0
        self._pool = sa.QueuePool(
            cast(Any, self._connector.connect),
            pool_size=connections,
            max_overflow=0,
            timeout=10,
            use_lifo=True,
        )
        sa.event.listen(self._pool, "checkout", self._replace_if_stale)
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=self._patient_connection,
            isolation_level="AUTOCOMMIT",
            poolclass=sa.NullPool,
            use_native_hstore=False,
        )
        """For changes to the schema. Its statements may take as long as they like."""

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Each statement commits by itself, in one round trip."""
        session = None
        try:
            with closing(self._pool.connect()) as pooled:
                connection = cast(Connection, pooled.dbapi_connection)
                session = Session(connection, pooled.info.setdefault("cursors", {}))
                try:
                    yield session
                finally:
                    if connection.closed:
                        pooled.invalidate()
        except _PASSING as error:
            if isinstance(error, ReadOnlySqlTransaction | ConnectionTimeout):
                # The pool's other connections lead to the same node.
                self._doubted_at = time.monotonic()
            raise DatabaseUnavailable(error) from error
        finally:
            if session and session.messages and self._publish:
                self._publish(session.messages)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with self.session() as outer:
            inner = Session(outer.connection, outer.cursors)
            outer.connection.execute(_BEGIN, prepare=False)
            try:
                yield inner
            except BaseException:
                _roll_back(outer.connection)
                raise
            outer.connection.commit()
            outer.messages = inner.messages

    def rows(self, sql: str, /, **values: Any) -> Sequence[Row]:
        with self.session() as session:
            return session.rows(sql, **values)

    def row(self, sql: str, /, **values: Any) -> Row | None:
        return next(iter(self.rows(sql, **values)), None)

    def one(self, sql: str, /, **values: Any) -> Row:
        (row,) = self.rows(sql, **values)
        return row

    def require_writable(self) -> None:
        with self.session() as session:
            session.connection.require_writable()

    def close(self) -> None:
        self._connector.close()
        self._pool.dispose()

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
    """The pool would do it too, but logs a traceback if the connection has been lost."""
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
