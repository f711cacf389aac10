"""The database that the operator's commands work on."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from pagemill.discovery import data_path, find_running_stack

if TYPE_CHECKING:
    from pagemill_core.postgres.database import Database


def adopt_local_stack() -> None:
    """Takes on the settings of a running `pagemill up`, unless another database is named."""
    if os.environ.get("PAGEMILL_DATABASE_URL") or not find_running_stack():
        return
    from pagemill_cli.stack.environment import child_environment

    assignments = shlex.split(os.fsdecode((data_path() / "env").read_bytes()))
    settings = dict(assignment.split("=", 1) for assignment in assignments)
    environment = child_environment(settings, os.environ)
    os.environ.clear()
    os.environ.update(environment)


@contextmanager
def operator_database() -> Iterator["Database"]:
    from pagemill_core.errors import SetupError
    from pagemill_core.ledger.migration import check_schema
    from pagemill_core.postgres.database import Database
    from pagemill_core.settings import DatabaseSettings, load_settings

    adopt_local_stack()
    if not os.environ.get("PAGEMILL_DATABASE_URL"):
        raise SetupError(
            f"PAGEMILL_DATABASE_URL is not set, and no `pagemill up` runs in {data_path()}. "
            "Set it, or name the stack's directory in PAGEMILL_DATA_DIR."
        )
    with closing(Database(load_settings(DatabaseSettings).database_url)) as database:
        check_schema(database)
        yield database
