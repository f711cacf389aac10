"""`pagemill adopt`."""

import sys
from typing import Annotated

import typer

from pagemill_cli.commands.operator_database import operator_database
from pagemill_cli.commands.output import say


def adopt(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Make a restored or moved database the owner of its bucket. The old one becomes a copy."""
    from pagemill_core.ledger.fleet.ownership import RESTORE_GRACE, address_of, read_facts
    from pagemill_core.logs import configure_logs
    from pagemill_core.ownership.keeper import Ownership
    from pagemill_core.ownership.owner_record import read_record
    from pagemill_core.ownership.succession import judge
    from pagemill_core.services import own_folder
    from pagemill_core.settings import Settings, load_settings

    with operator_database() as database:
        settings = load_settings(Settings)
        configure_logs(settings)
        storage, address = own_folder(settings, database), address_of(settings.database_url)
        record, facts = read_record(storage), read_facts(database)
        if judge(database, storage, record, facts, address=address).standing == "owner":
            say("This database already owns the bucket.")
            return
        if record:
            say(
                f"The owner is the database at {record.address}, last heard of at "
                f"{record.confirmed_at:%Y-%m-%d %H:%M:%S %Z}. Its service will take no more work, "
                "and the objects of jobs that only it knows will be removed."
            )
        if sys.stdin.isatty() and not yes:
            typer.confirm(f"Give the bucket to the database at {address}?", abort=True, err=True)
        Ownership(database, storage, settings.database_url).adopt()
    kept = f"Jobs and files that have expired are kept for {RESTORE_GRACE.days} more days."
    say(f"This database now owns the bucket. {kept}")
