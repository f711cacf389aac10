"""Checks of Postgres, and of what the ledger knows of other processes. They change nothing."""

import psycopg

from pagemill_cli.doctor.finding import Finding, remedy_for
from pagemill_core.errors import SetupError
from pagemill_core.ledger.fleet.deployment import check_secret_key
from pagemill_core.ledger.fleet.registry import list_workers, model_loads
from pagemill_core.ledger.fleet.servers import quarantined_servers
from pagemill_core.ledger.migration import check_schema
from pagemill_core.postgres.database import Database, DatabaseUnavailable
from pagemill_core.settings import Settings
from pagemill_core.vault import Vault

# Coordinators sweep every second.
LONGEST_SWEEP_GAP_SECONDS = 30

_REFUSALS: dict[tuple[str, ...], str] = {
    ("authentication failed", "no password"): "Correct the user and password in "
    "PAGEMILL_DATABASE_URL.",
    ("does not exist",): "Create it, or correct its name in PAGEMILL_DATABASE_URL.",
    ("pg_hba.conf",): "Admit this host in the server's pg_hba.conf.",
    ("too many", "connection slots"): "Raise max_connections, or put PgBouncer in front "
    "(docs/operations.md#use-pgbouncer).",
    ("read-only",): "Point PAGEMILL_DATABASE_URL at the primary, or list every node in it.",
}


def check_database(database: Database) -> Finding:
    try:
        row = database.one(
            """SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
                      current_setting('max_connections')::int AS allowed,
                      (SELECT count(datname) FROM pg_stat_activity) AS used"""
        )
    except DatabaseUnavailable as outage:
        otherwise = "Start Postgres, or correct the host and port in PAGEMILL_DATABASE_URL."
        remedy = remedy_for(outage.reason, _REFUSALS, otherwise)
        return Finding("database", "failed", outage.reason, remedy)
    detail = f"Postgres {row.version}, with {row.used} of {row.allowed} connections in use."
    if row.used > 0.8 * row.allowed:
        return Finding("database", "warning", detail, remedy_for("too many", _REFUSALS, ""))
    return Finding("database", "ok", detail)


def check_version(database: Database) -> Finding:
    try:
        return Finding("schema", "ok", f"Version {check_schema(database)}.")
    except SetupError as error:
        detail, _, remedy = error.detail.rpartition(". ")
        return Finding("schema", "failed", f"{detail}.", remedy)
    except psycopg.Error as error:
        remedy = "Connect as the role that ran `pagemill migrate`, or grant this one its tables."
        return Finding("schema", "failed", str(error), remedy)


def check_key(database: Database, settings: Settings) -> Finding:
    # Checking a database that has no key yet would fix this one for good.
    if database.one("SELECT secret_key_digest FROM deployment").secret_key_digest is None:
        return Finding("secret key", "ok", "The first process to start will fix it.")
    try:
        check_secret_key(database, Vault(settings.secret_key.get_secret_value()))
    except SetupError:
        return Finding(
            "secret key",
            "failed",
            "It is not the key that this database was first used with.",
            "Give every process the same PAGEMILL_SECRET_KEY. If it is lost: docs/operations.md.",
        )
    return Finding("secret key", "ok", "It is this database's.")


def check_coordinator(database: Database) -> Finding:
    age = database.one("SELECT extract(epoch FROM now() - swept_at) AS age FROM deployment").age
    detail = "None has ever run." if age is None else f"The last sweep was {age:.0f} s ago."
    if age is None or age > LONGEST_SWEEP_GAP_SECONDS:
        remedy = "Start `pagemill coordinator`: without one, no job begins or ends."
        return Finding("coordinator", "failed", detail, remedy)
    return Finding("coordinator", "ok", detail)


def check_workers(database: Database) -> Finding:
    """Only ever a warning: a fleet that scales from zero passes through every such state."""
    loads = model_loads(database)
    if unserved := [load for load in loads if load.waiting_pages and not load.workers]:
        waiting = ", ".join(f"{load.waiting_pages} for {load.name}" for load in unserved)
        remedy = f"Start `pagemill worker --model {unserved[0].name}`, or check the autoscaler."
        return Finding("workers", "warning", f"Pages wait without a worker: {waiting}.", remedy)
    if serving := ", ".join(f"{load.workers} for {load.name}" for load in loads if load.workers):
        return Finding("workers", "ok", f"Ready: {serving}.")
    return Finding("workers", "ok", "None is ready, and no page waits.")


def check_sidecars(database: Database) -> Finding:
    if sick := quarantined_servers(database):
        return Finding(
            "sidecars",
            "failed",
            " ".join(f"{s.sidecar} is quarantined, as it {s.fault}. {s.detail}" for s in sick),
            "Read that server's log, and restart it or replace its node. It returns by itself "
            "once it reads the test page rightly.",
        )
    live = [worker for worker in list_workers(database) if worker.state in ("ready", "waiting")]
    answering = {worker.sidecar for worker in live if worker.state == "ready"}
    if silent := sorted({worker.sidecar for worker in live} - answering):
        return Finding(
            "sidecars",
            "failed",
            f"The workers of {', '.join(silent)} take no pages.",
            "Wait if the model is loading. Else read the sidecar's log, and the worker's last "
            "line `taking no pages`.",
        )
    if answering:
        return Finding("sidecars", "ok", f"Answering their workers: {len(answering)}.")
    return Finding("sidecars", "skipped", "No worker reports on one. Name one with --server.")
