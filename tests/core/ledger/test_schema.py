"""The migrations, and the states that the schema refuses to store."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from psycopg.errors import CheckViolation

import pagemill_migrations
from pagemill_core.broker.messages import Ticket
from pagemill_core.errors import SetupError
from pagemill_core.ledger import migration
from pagemill_core.ledger.fleet import deployment
from pagemill_core.ledger.schema.columns import metadata
from pagemill_core.postgres.database import Database, DatabaseUnavailable
from pagemill_core.vault import Vault
from tests.support.deployment import create_database
from tests.support.servers import program
from tests.support.waiting import wait_until


def dumped(url):
    command = [program("pg_dump"), "--schema-only", "--exclude-table=alembic_version", url]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line for line in lines if not line.startswith("\\")]


@pytest.fixture
def empty(servers):
    with closing(Database(create_database(servers))) as database:
        yield database


def test_the_migrations_yield_exactly_the_declared_schema(servers, ledger_url):
    declared_url = create_database(servers)
    with closing(Database(declared_url)) as declared:
        metadata.create_all(declared.schema_engine)
        for routines in sorted(Path(pagemill_migrations.__path__[0]).glob("versions/*.sql")):
            declared.rows(routines.read_text())

    migrated = dumped(ledger_url)

    assert any("CREATE TABLE public.pages" in line for line in migrated)
    assert migrated == dumped(declared_url)


def test_migrations_that_start_together_or_run_again_do_no_harm(empty):
    with pytest.raises(SetupError, match="pagemill migrate"):
        migration.check_schema(empty)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(migration.migrate, [empty] * 3))

    assert migration.check_schema(empty)
    assert deployment.deployment_id(empty)


def test_a_newer_schema_is_served_but_never_migrated(empty):
    migration.migrate(empty)
    empty.rows("UPDATE alembic_version SET version_num = '9999'")

    assert migration.check_schema(empty) == "9999"
    with pytest.raises(SetupError, match="newer"):
        migration.migrate(empty)


def test_a_process_with_another_secret_key_is_stopped(ledger):
    deployment.check_secret_key(ledger.database, Vault("first"))
    deployment.check_secret_key(ledger.database, Vault("first"))

    with pytest.raises(SetupError, match="PAGEMILL_SECRET_KEY"):
        deployment.check_secret_key(ledger.database, Vault("second"))


@pytest.mark.parametrize(
    "change",
    [
        "pages SET status = 'running'",
        "pages SET status = 'succeeded', finished_at = now()",
        "pages SET status = 'failed', finished_at = now()",
        "pages SET status = 'cancelled'",
        "pages SET cache_key = 'key'",
        "jobs SET stage = NULL",
        "jobs SET pages_succeeded = 1",
        "jobs SET status = 'failed', stage = NULL, finished_at = now()",
        "jobs SET status = 'partial', stage = NULL, finished_at = now()",
        "jobs SET status = 'succeeded', stage = NULL, finished_at = now(), result_key = 'key'",
    ],
)
def test_an_impossible_state_cannot_be_stored(ledger, change):
    ledger.add_job(2)

    with pytest.raises(CheckViolation):
        ledger.database.rows(f"UPDATE {change}")


def test_a_job_of_many_pages_cannot_succeed_without_its_result(ledger):
    ledger.add_job(9)
    succeed = """UPDATE jobs SET status = 'succeeded', stage = NULL, finished_at = now(),
                     pages_pending = 0, pages_succeeded = pages_total, result_key = :key"""

    with pytest.raises(CheckViolation, match="success_has_result"):
        ledger.database.rows(succeed, key=None)
    ledger.database.rows(succeed, key="key")


def test_a_transaction_that_fails_stores_nothing_and_publishes_nothing(ledger):
    def fail():
        with ledger.database.transaction() as session:
            session.rows("INSERT INTO tenants (name) VALUES ('lost')")
            session.announce(Ticket("queue"))
            raise KeyError

    with pytest.raises(KeyError):
        fail()

    assert not ledger.messages
    assert not ledger.database.rows("SELECT 1 FROM tenants")


@pytest.mark.parametrize("error", [None, KeyError], ids=["at the commit", "at the rollback"])
@pytest.mark.parametrize(
    "loss", ["SELECT pg_terminate_backend(:pid)", "SELECT :pid"], ids=["killed", "timed out"]
)
def test_a_connection_lost_in_a_transaction_is_replaced_quietly(ledger, caplog, loss, error):
    database = ledger.database

    def lose_connection():
        with database.transaction() as session:
            session.rows("SET LOCAL idle_in_transaction_session_timeout = '200ms'")
            pid = session.driver.info.backend_pid
            database.rows(loss, pid=pid)
            is_there = "SELECT 1 FROM pg_stat_activity WHERE pid = :pid"
            wait_until(lambda: not database.row(is_there, pid=pid))
            if error:
                raise error

    with pytest.raises(error or DatabaseUnavailable):
        lose_connection()

    assert not caplog.records
    with database.transaction() as one, database.transaction() as other:
        assert one.one("SELECT 1") == other.one("SELECT 1")
