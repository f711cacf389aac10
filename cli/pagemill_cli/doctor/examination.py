"""The order of the checks. One that fails skips only those that cannot run without it."""

from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext, suppress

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

    database = yield from _open_database()
    with closing(database) if database else nullcontext():
        readable = (
            database if database and (yield from _examine_ledger(database, settings)) else None
        )
        root = OWN_PREFIX + (f"{deployment_id(readable)}/" if readable else "")
        if settings:
            yield broker.check_broker(settings)
            yield from bucket.examine_bucket(settings, root, readable)
            yield disks.check_disks(settings, readable)
        else:
            yield from _skipped("settings", "broker", "bucket", "ownership", "versioning", "disk")

    if server and (node_settings := _if_valid(NodeSettings)):
        yield node.check_server(node_settings, server, model)
    yield node.check_gpu()
    yield node.check_fonts()


_READ_FROM_THE_LEDGER = ("secret key", "coordinator", "workers", "sidecars")


def _open_database() -> Generator[Finding, None, Database | None]:
    if not (settings := _if_valid(DatabaseSettings)):
        yield from _skipped("settings", "database", "schema", *_READ_FROM_THE_LEDGER)
        return None
    try:
        return Database(settings.database_url)
    except SetupError as error:
        yield Finding("database", "failed", "Its URL is malformed.", error.detail)
        yield from _skipped("database", "schema", *_READ_FROM_THE_LEDGER)
        return None


def _examine_ledger(
    database: Database, settings: Settings | None
) -> Generator[Finding, None, bool]:
    """Returns whether the ledger can be read."""
    yield (connection := ledger.check_database(database))
    if connection.status == "failed":
        yield from _skipped("database", "schema", *_READ_FROM_THE_LEDGER)
        return False
    yield (schema := ledger.check_version(database))
    if schema.status == "failed":
        yield from _skipped("schema", *_READ_FROM_THE_LEDGER)
        return False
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
    return True


def _if_valid(kind: type[SomeSettings]) -> SomeSettings | None:
    with suppress(SetupError):
        return load_settings(kind)
    return None


def _skipped(needed: str, *checks: str) -> Iterator[Finding]:
    return (Finding(check, "skipped", f"Needs the {needed}.") for check in checks)
