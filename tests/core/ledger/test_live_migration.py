"""`pagemill migrate` while the version before it still serves."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from pagemill_core.errors import SetupError
from pagemill_core.ledger import migration
from pagemill_core.ledger.fleet.deployment import check_secret_key
from pagemill_core.postgres.connections import Connector
from pagemill_core.postgres.database import Database, DatabaseUnavailable
from pagemill_core.vault import Vault
from tests.support.deployment import create_database
from tests.support.waiting import wait_until

WAITING = """SELECT 1 FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event = 'relation'"""


@pytest.fixture
def released(servers):
    """A database of the first release, and a transaction that has read its batches."""
    url = create_database(servers)
    with closing(Database(url)) as database, psycopg.connect(url) as reader:
        migration.migrate(database, "0002")
        reader.execute("SELECT FROM batches")
        yield database, reader


def test_it_gives_way_to_a_reader_that_takes_its_tables_in_another_order(released):
    database, reader = released
    with ThreadPoolExecutor(1) as thread:
        migrating = thread.submit(migration.migrate, database)
        wait_until(lambda: database.rows(WAITING), what="the migration to wait for the reader")
        reader.execute("SELECT FROM jobs")
        reader.commit()
        migrating.result()

    reader.execute("SELECT FROM jobs")
    # With nothing to do it takes no lock, or this would never end.
    migration.migrate(database)
    assert migration.check_schema(database) != "0002"


def test_it_names_the_cause_when_a_reader_never_lets_go(released, monkeypatch):
    database, _ = released
    monkeypatch.setattr(migration, "_TRIES_AT_THE_TABLES", 1)
    with pytest.raises(SetupError, match="such as a backup"):
        migration.migrate(database)
    assert database.one("SELECT version_num FROM alembic_version").version_num == "0002"


def test_it_leaves_the_release_no_prepared_statement_that_would_fail_for_ever(released):
    database, reader = released
    reader.commit()
    check_secret_key(database, Vault("a key of the running service"))
    with closing(Connector(reader.info.dsn + f" password={reader.info.password}").connect()) as old:
        old.execute("SELECT * FROM jobs", prepare=True)

        migration.migrate(database)

        # The release replaces a closed connection, but none whose statement is out of date.
        with pytest.raises(psycopg.OperationalError):
            old.execute("SELECT * FROM jobs", prepare=True)
    assert reader.execute("SELECT 'another program'").fetchone()


def test_the_autoscaler_s_role_gains_the_column_that_its_query_now_reads(released):
    database, reader = released
    reader.execute('CREATE ROLE "Scales pools"')
    reader.execute('GRANT SELECT (stage, page_model) ON jobs TO "Scales pools"')
    reader.commit()

    migration.migrate(database)

    may_read = "SELECT has_column_privilege('Scales pools', 'jobs', %s, 'SELECT')"
    assert reader.execute(may_read, ["extraction_model"]).fetchone() == (True,)
    assert reader.execute(may_read, ["fields_schema"]).fetchone() == (False,)


def test_prepared_statements_are_made_anew_after_a_column_is_added(released):
    database, reader = released

    def read_on_two_connections():
        with database.session() as session:
            return [*session.rows("SELECT * FROM deployment"), database.one("TABLE deployment")]

    for _ in range(3):
        read_on_two_connections()
    reader.execute("ALTER TABLE deployment ADD later int DEFAULT 7")
    reader.commit()

    with pytest.raises(DatabaseUnavailable):
        read_on_two_connections()
    assert [row.later for row in read_on_two_connections()] == [7, 7]
