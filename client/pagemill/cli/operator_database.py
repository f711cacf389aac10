"""The database that the operator's commands work on."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagemill_core.database import Database


@contextmanager
def operator_database() -> Iterator["Database"]:
    from pagemill_core.database import Database
    from pagemill_core.ledger.deployment import check_schema
    from pagemill_core.settings import DatabaseSettings, load_settings

    with closing(Database(load_settings(DatabaseSettings).database_url)) as database:
        check_schema(database)
        yield database
