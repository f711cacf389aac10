"""`pagemill migrate` while the version before it still serves."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from pagemill_core.errors import SetupError
from pagemill_core.ledger import migration
from pagemill_core.postgres.database import Database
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
