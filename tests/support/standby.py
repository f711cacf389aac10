"""A Postgres primary with a streaming standby, and the steps of a failover."""

import shutil
import signal
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import psutil
import psycopg

from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.postgres import Postgres
from tests.support.servers import programs
from tests.support.waiting import wait_until


def run(node, statement):
    with psycopg.connect(node.url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def port_of(node):
    return urlsplit(node.url).port


@contextmanager
def primary_and_standby(directory):
    with ExitStack() as stack:
        first, second = (
            stack.enter_context(DataDirectory.claim(directory / name)) for name in ("one", "two")
        )
        second.set_secret("postgres", first.secret("postgres"))
        primary = Postgres(first, programs())
        stack.callback(primary.kill)
        primary.start()
        primary.stop()
        with (first.path / "postgres/pg_hba.conf").open("a") as rules:
            rules.write("host replication all 127.0.0.1/32 scram-sha-256\n")
        copy = shutil.copytree(first.path / "postgres", second.path / "postgres")
        (copy / "standby.signal").touch()
        (copy / "postgresql.auto.conf").write_text(f"primary_conninfo = '{primary.url}'\n")
        primary.start()
        standby = Postgres(second, programs())
        stack.callback(standby.kill)
        standby.start()
        yield primary, standby


def wait_for_standby(primary, standby):
    written = run(primary, "SELECT pg_current_wal_lsn()")
    wait_until(lambda: run(standby, f"SELECT pg_last_wal_replay_lsn() >= '{written}'"))


def demote(primary):
    """As managed services fence a node: its connections stay open, and can only read."""
    run(primary, "ALTER SYSTEM SET default_transaction_read_only = on")
    run(primary, "SELECT pg_reload_conf()")
    wait_until(lambda: run(primary, "SHOW transaction_read_only") == "on")


def promote(standby):
    assert run(standby, "SELECT pg_promote()")


@contextmanager
def frozen(pid):
    """Stops a server and its children. The kernel still accepts and acknowledges for them."""
    server = psutil.Process(pid)
    server.send_signal(signal.SIGSTOP)
    wait_until(lambda: server.status() == psutil.STATUS_STOPPED)
    # An ended child stays until its stopped parent reaps it, so each of these takes a signal.
    processes = [*server.children(recursive=True), server]
    try:
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)
