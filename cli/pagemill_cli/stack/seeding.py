"""What each start puts into the local stack's database: its claim on the bucket, and a key."""

import os

from pagemill_cli.stack.directory import DataDirectory
from pagemill_core.errors import SetupError
from pagemill_core.ledger.fleet.ownership import read_facts, take_over
from pagemill_core.ledger.tenants.keys import adopt_key, authenticate, generate_key
from pagemill_core.postgres.database import Database

TENANT = "local"


def take_bucket(directory: DataDirectory, database: Database) -> None:
    """The database and the bucket lie in one directory, so it always owns that bucket."""
    # A directory that was restored from a copy has other inodes, or has had them changed.
    status = (directory.path / "postgres/PG_VERSION").stat()
    identity = f"{status.st_ino}/{status.st_ctime_ns}"
    is_restore = directory.secret("postgres_identity", lambda: identity) != identity
    take_over(database, read_facts(database).instance, after=None, is_restore=is_restore)
    if is_restore:
        directory.set_secret("postgres_identity", identity)


def first_key(directory: DataDirectory, database: Database) -> str:
    """Returns a key that works: the user's own, else the last start's, else a new one."""
    given = os.environ.get("PAGEMILL_API_KEY", "").strip()
    key = given or directory.secret("api_key", generate_key)
    adopt_key(database, TENANT, key)
    if not authenticate(database, key):
        if given:
            raise SetupError("PAGEMILL_API_KEY has been revoked. Unset it to get a new key.")
        key = generate_key()
        adopt_key(database, TENANT, key)
    directory.set_secret("api_key", key)
    return key
