"""Facts about the database as a whole: its schema version, its id, its clock and its secret key."""

import time
from datetime import datetime

import psycopg
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from pagemill_core.errors import SetupError
from pagemill_core.ledger.schema import metadata
from pagemill_core.postgres.database import Database
from pagemill_core.vault import Vault

_MIGRATION_LOCK = 0x7061_6765_6D69_6772  # "pagemigr"
_TRIES_AT_THE_TABLES = 120


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", "pagemill_migrations:.")
    return config


def migrate(database: Database, revision: str = "head") -> None:
    """In one transaction, and one process at a time."""
    config = alembic_config()
    if (found := _schema_version(database)) and found not in _known_versions():
        raise SetupError(
            f"The database's schema ({found}) is newer than this Pagemill. Upgrade Pagemill."
        )
    with database.engine.connect() as connection:
        connection.execution_options(isolation_level="READ COMMITTED")
        with connection.begin():
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            if found in _known_versions()[1:]:
                _lock_tables(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, revision)


def _lock_tables(connection: sa.Connection) -> None:
    """All or none. Taken one by one, they would deadlock with the service that still runs."""
    tables = ", ".join(
        name for name in sa.inspect(connection).get_table_names() if name in metadata.tables
    )
    for _ in range(_TRIES_AT_THE_TABLES):
        try:
            with connection.begin_nested():
                # Under a second, at which Postgres would look for a deadlock and choose a victim.
                connection.exec_driver_sql("SET LOCAL statement_timeout = '500ms'")
                connection.exec_driver_sql(f"LOCK TABLE {tables}")
                connection.exec_driver_sql("SET LOCAL statement_timeout = 0")
            return
        except sa.exc.OperationalError as error:
            if not isinstance(
                error.orig, psycopg.errors.QueryCanceled | psycopg.errors.DeadlockDetected
            ):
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


def check_secret_key(database: Database, vault: Vault) -> None:
    """The first process to start fixes the key; another could not read what that one seals."""
    digest = vault.digest("secret key check")
    row = database.one(
        """UPDATE deployment SET secret_key_digest = coalesce(secret_key_digest, :digest)
           RETURNING secret_key_digest""",
        digest=digest,
    )
    if row.secret_key_digest != digest:
        raise SetupError(
            "PAGEMILL_SECRET_KEY is not the key that this database was first used with. "
            "Give every process the same one."
        )


def deployment_id(database: Database) -> str:
    return str(database.one("SELECT id FROM deployment").id)


def current_time(database: Database) -> datetime:
    now: datetime = database.one("SELECT now()").now
    return now


def report_full_disk(database: Database, *, for_seconds: float) -> None:
    """For the processes on other hosts, which cannot measure it."""
    database.rows(
        "UPDATE deployment SET disk_full_until = now() + make_interval(secs => :seconds)",
        seconds=for_seconds,
    )


def _schema_version(database: Database) -> str | None:
    if database.one("SELECT to_regclass('alembic_version') AS found").found is None:
        return None
    row = database.row("SELECT version_num FROM alembic_version")
    return str(row.version_num) if row else None


def _known_versions() -> list[str]:
    """Newest first."""
    return [s.revision for s in ScriptDirectory.from_config(alembic_config()).walk_revisions()]
