"""Opening connections to whichever Postgres node takes writes, and noticing a silent one.

A frozen server still acknowledges TCP, and no time limit tells it from a long statement. So a
connection that has heard nothing for a while asks the same server, on another connection, whether
its statement is still at work.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import psycopg
from psycopg.abc import ConnDict, PQGen
from psycopg.conninfo import conninfo_attempts, conninfo_to_dict
from psycopg.errors import ConnectionTimeout, ReadOnlySqlTransaction
from psycopg.pq import ExecStatus
from psycopg.types.json import JsonbDumper

from pagemill_core.errors import SetupError

Result = TypeVar("Result")

SILENCE_SECONDS = 2
CONNECT_SECONDS = 4
_DEFAULTS: ConnDict = {
    "application_name": "pagemill",
    "client_encoding": "utf8",
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}


class _Cursor(psycopg.Cursor[Any]):
    @property
    def description(self) -> list[Any] | None:
        """Names and types only. SQLAlchemy asks at every statement, and reads nothing else."""
        if not (result := self.pgresult) or result.status != ExecStatus.TUPLES_OK:
            return None
        return [((result.fname(n) or b"").decode(), result.ftype(n)) for n in range(result.nfields)]


class Connection(psycopg.Connection[Any]):
    is_at_work: Callable[[], bool] | None = None
    """Asked after each SILENCE_SECONDS without a reply. Without it, the wait has no end."""

    @cached_property
    def cursors(self) -> dict[str, psycopg.Cursor[Any]]:
        """By statement. A cursor that runs the same one again keeps its converters."""
        return {}

    def wait(self, gen: PQGen[Result], *args: Any, **kwargs: Any) -> Result:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, operation: PQGen[Result]) -> PQGen[Result]:
        """psycopg resumes an operation ten times a second, also when its socket is not ready."""
        heard_at, is_lost = time.monotonic(), False
        try:
            wanted = next(operation)
            while True:
                if ready := (yield wanted):
                    heard_at, is_lost = time.monotonic(), False
                elif is_lost:
                    # Only now, since the reply may have come while we asked.
                    self.close()
                    raise ConnectionTimeout("the server has stopped answering")
                elif self.is_at_work and time.monotonic() - heard_at > SILENCE_SECONDS:
                    is_lost = not self.is_at_work()
                    heard_at = time.monotonic()
                wanted = operation.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result

    def require_writable(self) -> None:
        if self.execute("SHOW transaction_read_only").fetchone() != ("off",):
            raise ReadOnlySqlTransaction(f"{self.info.host}:{self.info.port} is read-only")


def parse_url(url: str) -> ConnDict:
    try:
        return conninfo_to_dict(url.replace("postgresql+psycopg:", "postgresql:", 1))
    except psycopg.ProgrammingError:
        # libpq's own message quotes the password.
        raise SetupError(
            "PAGEMILL_DATABASE_URL cannot be used: check its parameters, "
            "and percent-encode the password."
        ) from None


class Connector:
    def __init__(self, url: str) -> None:
        self._options = _DEFAULTS | parse_url(url)
        self._primary: ConnDict | None = None
        self._silence = threading.Lock()
        """Held, by the thread that waits for it to end, while the server is silent."""
        self._is_closed = False

    def connect(self) -> Connection:
        """Fails at once while the server is silent, so that callers do not queue up behind it."""
        if self._silence.locked():
            raise ConnectionTimeout("the server has stopped answering")
        try:
            return self._find_primary()
        except ConnectionTimeout:
            self._note_silence()
            raise

    def close(self) -> None:
        self._is_closed = True

    def _find_primary(self) -> Connection:
        """Not by `target_session_attrs`: that believes what a pooler remembers of an older node."""
        nodes = sorted(conninfo_attempts(self._options), key=lambda node: node != self._primary)
        failures: list[psycopg.Error] = []
        for node in nodes:
            try:
                connection = self._open(node)
            except (psycopg.OperationalError, ReadOnlySqlTransaction) as failure:
                failures.append(failure)
            else:
                self._primary = node
                return connection
        is_silent = any(isinstance(failure, ConnectionTimeout) for failure in failures)
        reasons = "; ".join(str(failure).partition("\n")[0] for failure in failures)
        raise (ConnectionTimeout if is_silent else psycopg.OperationalError)(reasons)

    def _open(self, node: ConnDict) -> Connection:
        connection = _impatient_connection(node)
        try:
            connection.require_writable()
            ((backend,),) = connection.execute("SELECT pg_backend_pid()")
        except BaseException:
            connection.close()
            raise
        # Planning costs more than running, so statements are prepared. But not behind a pooler,
        # which may not support that; it gives itself away by a process id of its own making.
        is_direct = backend == connection.info.backend_pid
        if is_direct:
            connection.prepare_threshold = 1
        connection.cursor_factory = _Cursor
        connection.adapters.register_dumper(dict, JsonbDumper)
        connection.is_at_work = partial(self._is_at_work, node, backend if is_direct else None)
        return connection

    def _is_at_work(self, node: ConnDict, backend: int | None) -> bool:
        """Behind a pooler the backend is unknown, and any answer will do."""
        try:
            with closing(_impatient_connection(node)) as other:
                busy = other.execute(
                    "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND state NOT LIKE 'idle%%'",
                    [backend],
                ).fetchone()
        except ConnectionTimeout:
            self._note_silence()
            return False
        except psycopg.Error:
            # A refusal, as of a server with no connection to spare, is a sign of life too.
            return True
        return backend is None or busy is not None

    def _note_silence(self) -> None:
        if self._silence.acquire(blocking=False):
            threading.Thread(target=self._wait_out_silence, name="database", daemon=True).start()

    def _wait_out_silence(self) -> None:
        try:
            with suppress(psycopg.Error):
                while not self._is_closed:
                    with suppress(ConnectionTimeout):
                        self._find_primary().close()
                        return
        finally:
            self._silence.release()


def _impatient_connection(node: dict[str, Any]) -> Connection:
    """For statements that take no time."""
    connection = Connection.connect(autocommit=True, prepare_threshold=None, **node)
    connection.is_at_work = lambda: False
    return connection
