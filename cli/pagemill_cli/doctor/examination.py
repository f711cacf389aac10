"""The order of the checks. One that fails skips only those that cannot run without it."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress

from pagemill_cli.doctor import broker, bucket, disks, ledger, node
from pagemill_cli.doctor.finding import Finding
from pagemill_core.errors import SetupError
from pagemill_core.ledger.fleet.deployment import deployment_id
from pagemill_core.ledger.fleet.ownership import read_facts
from pagemill_core.postgres.database import Database
from pagemill_core.settings import (
    DatabaseSettings,
    NodeSettings,
    Settings,
    SomeSettings,
    load_settings,
)
from pagemill_core.storage.s3_urls import OWN_PREFIX


def examine(*, server: str | None, model: str | None) -> Iterator[Finding]:
    settings = _if_valid(Settings)
    yield node.check_settings()

    with ExitStack() as stack:
        database = yield from _open_ledger(stack)
        if database:
            yield from _examine_ledger(database, settings)
        root = OWN_PREFIX + (f"{deployment_id(database)}/" if database else "")
        if settings:
            yield broker.check_broker(settings)
            yield from bucket.examine_bucket(settings, root, database)
            yield disks.check_disks(settings, database)
        else:
            yield from _skipped("settings", "broker", "bucket", "ownership", "versioning", "disk")

    if server and (node_settings := _if_valid(NodeSettings)):
        yield node.check_server(node_settings, server, model)
    yield node.check_gpu()
    yield node.check_fonts()


_READ_FROM_THE_LEDGER = ("secret key", "coordinator", "workers", "sidecars")


def _open_ledger(stack: ExitStack) -> Generator[Finding, None, Database | None]:
    """Returns the database if its ledger can be read."""
    if not (settings := _if_valid(DatabaseSettings)):
        yield from _skipped("settings", "database", "schema", *_READ_FROM_THE_LEDGER)
        return None
    try:
        database = stack.enter_context(closing(Database(settings.database_url)))
    except SetupError as error:
        connection = Finding("database", "failed", "Its URL is malformed.", error.detail)
    else:
        connection = ledger.check_database(database)
    yield connection
    if connection.status == "failed":
        yield from _skipped("database", "schema", *_READ_FROM_THE_LEDGER)
        return None
    yield (schema := ledger.check_version(database))
    if schema.status == "failed":
        yield from _skipped("schema", *_READ_FROM_THE_LEDGER)
        return None
    return database


def _examine_ledger(database: Database, settings: Settings | None) -> Iterator[Finding]:
    if settings:
        yield ledger.check_key(database, settings)
    else:
        yield from _skipped("settings", "secret key")
    if read_facts(database).standing == "copy":
        yield Finding("coordinator", "skipped", "None works on a copy of the database.")
    else:
        yield ledger.check_coordinator(database)
    yield ledger.check_workers(database)
    yield ledger.check_sidecars(database)


def _if_valid(kind: type[SomeSettings]) -> SomeSettings | None:
    with suppress(SetupError):
        return load_settings(kind)
    return None


def _skipped(needed: str, *checks: str) -> Iterator[Finding]:
    return (Finding(check, "skipped", f"Needs the {needed}.") for check in checks)
