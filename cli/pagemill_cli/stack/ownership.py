"""The local stack's database and bucket lie in one directory, so it always owns that bucket."""

from pagemill_cli.stack.directory import DataDirectory
from pagemill_core.ledger.fleet.ownership import read_facts, take_over
from pagemill_core.postgres.database import Database


def take_bucket(directory: DataDirectory, database: Database) -> None:
    # A directory that was restored from a copy has other inodes, or has had them changed.
    status = (directory.path / "postgres/PG_VERSION").stat()
    identity = f"{status.st_ino}/{status.st_ctime_ns}"
    is_restore = directory.secret("postgres_identity", lambda: identity) != identity
    take_over(database, read_facts(database).instance, after=None, is_restore=is_restore)
    if is_restore:
        directory.set_secret("postgres_identity", identity)
