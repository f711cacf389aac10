"""The key of the local stack's first tenant."""

import os

from pagemill_cli.stack.directory import DataDirectory
from pagemill_core.errors import SetupError
from pagemill_core.ledger.tenants.keys import adopt_key, authenticate, generate_key
from pagemill_core.postgres.database import Database

TENANT = "local"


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
