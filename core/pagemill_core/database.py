"""Short visits to Postgres. Messages announced during a visit are published after its commit."""

import select
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, cast

import psycopg
import sqlalchemy as sa

from pagemill_core.errors import SetupError, Unavailable
from pagemill_core.messages import Message
from pagemill_core.session import Row, Session

__all__ = ["Database", "DatabaseUnavailable", "Row", "Session"]

# A process that freezes inside a transaction must not hold its locks for long.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'"
_PLAN_SECONDS = 5
_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    sa.exc.OperationalError,
    sa.exc.TimeoutError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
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
        libpq_url = url.replace("postgresql+psycopg:", "postgresql:", 1)
        try:
            psycopg.conninfo.conninfo_to_dict(libpq_url)
        except psycopg.ProgrammingError:
            # libpq's own message quotes the password.
            raise SetupError(
                "PAGEMILL_DATABASE_URL cannot be used: check its parameters, "
                "and percent-encode the password."
            ) from None
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: _connect(libpq_url),
            isolation_level="AUTOCOMMIT",
            pool_size=connections,
            max_overflow=0,
            pool_timeout=10,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        sa.event.listen(self.engine, "checkout", _replace_if_closed)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Each statement commits by itself, in one round trip."""
        session = None
        try:
            with closing(self.engine.raw_connection()) as pooled:
                connection = cast(psycopg.Connection[Any], pooled.driver_connection)
                session = Session(connection, pooled.info.setdefault("cursors", {}))
                try:
                    _drop_old_plans(connection, pooled.info)
                    yield session
                finally:
                    if connection.closed:
                        pooled.invalidate()
        except _PASSING as error:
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

    def close(self) -> None:
        self.engine.dispose()


def _connect(url: str) -> psycopg.Connection[Any]:
    defaults = {
        "application_name": "pagemill",
        "client_encoding": "utf8",
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
    }
    options: dict[str, Any] = defaults | psycopg.conninfo.conninfo_to_dict(url)
    connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
    # Planning costs more than running, so statements are prepared. But not behind a pooler, which
    # may not support that; it gives itself away by announcing a process id of its own making.
    if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.prepare_threshold = 1
    return connection


def _roll_back(connection: psycopg.Connection[Any]) -> None:
    """The pool would do it too, but logs a traceback if the connection has been lost."""
    try:
        connection.rollback()
    except psycopg.Error:
        connection.close()


def _replace_if_closed(connection: psycopg.Connection[Any], *_: object) -> None:
    """An idle connection has something to read only if its server has gone. No ping is needed."""
    incoming = select.poll()
    incoming.register(connection.fileno(), select.POLLIN)
    if incoming.poll(0):
        raise sa.exc.DisconnectionError


def _drop_old_plans(connection: psycopg.Connection[Any], notes: dict[Any, Any]) -> None:
    """A plan that was made for an empty table must not outlive the backlog's arrival for long."""
    now = time.monotonic()
    if now - notes.setdefault("planned_at", now) > _PLAN_SECONDS:
        notes["planned_at"] = now
        connection.execute("DISCARD PLANS")
