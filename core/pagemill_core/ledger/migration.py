"""The schema's version: checking it, and migrating while the service runs."""

import time

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from psycopg import sql
from psycopg.errors import DeadlockDetected, QueryCanceled

from pagemill_core.errors import SetupError
from pagemill_core.ledger.schema.columns import metadata
from pagemill_core.postgres.database import Database

_MIGRATION_LOCK = 0x7061_6765_6D69_6772  # "pagemigr"
_TRIES_AT_THE_TABLES = 120


def _alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", "pagemill_migrations:.")
    return config


def migrate(database: Database, revision: str = "head") -> None:
    """In one transaction, and one process at a time."""
    config = _alembic_config()
    if (found := _schema_version(database)) and found not in _known_versions():
        raise SetupError(
            f"The database's schema ({found}) is newer than this Pagemill. Upgrade Pagemill."
        )
    with database.schema_engine.connect() as connection:
        connection.execution_options(isolation_level="READ COMMITTED")
        with connection.begin():
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            if found in _known_versions()[1:]:
                _lock_tables(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, revision)


def _lock_tables(connection: sa.Connection) -> None:
    """All or none. Taken one by one, they would deadlock with the service that still runs."""
    tables = [name for name in sa.inspect(connection).get_table_names() if name in metadata.tables]
    lock = sql.SQL("LOCK TABLE {}").format(sql.SQL(", ").join(map(sql.Identifier, tables)))
    for _ in range(_TRIES_AT_THE_TABLES):
        try:
            with connection.begin_nested():
                # Under a second, at which Postgres would look for a deadlock and choose a victim.
                connection.exec_driver_sql("SET LOCAL statement_timeout = '500ms'")
                connection.exec_driver_sql(lock.as_string())
                connection.exec_driver_sql("SET LOCAL statement_timeout = 0")
            return
        except sa.exc.OperationalError as error:
            if not isinstance(error.orig, QueryCanceled | DeadlockDetected):
                raise
        time.sleep(1)
    raise SetupError(
        "A long transaction, such as a backup, keeps the tables in use. Nothing was changed: run "
        "`pagemill migrate` again once it has ended."
    )


def check_schema(database: Database) -> str:
    """Returns the version. A newer one passes, so that old processes last out a rolling upgrade."""
    found, known = _schema_version(database), _known_versions()
    if found is None:
        raise SetupError("The database has no Pagemill schema yet. Run `pagemill migrate`.")
    if found in known[1:]:
        raise SetupError(
            f"The database's schema is at {found}, but this Pagemill needs {known[0]}. "
            "Run `pagemill migrate`."
        )
    return found


def _schema_version(database: Database) -> str | None:
    if database.one("SELECT to_regclass('alembic_version') AS found").found is None:
        return None
    row = database.row("SELECT version_num FROM alembic_version")
    return str(row.version_num) if row else None


def _known_versions() -> list[str]:
    """Newest first."""
    return [s.revision for s in ScriptDirectory.from_config(_alembic_config()).walk_revisions()]
