"""Facts about the database as a whole: its id, its clock, its secret key and its disk."""

from datetime import datetime

from pagemill_core.errors import SetupError
from pagemill_core.postgres.database import Database
from pagemill_core.vault import Vault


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
