"""What every server process connects to, checked once as it starts."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import structlog
from botocore.exceptions import NoCredentialsError

from pagemill_core.addresses import AllowList
from pagemill_core.broker.publisher import Broker
from pagemill_core.disks import Disks, sync_journal
from pagemill_core.errors import SetupError
from pagemill_core.ledger.fleet.deployment import check_secret_key, deployment_id
from pagemill_core.ledger.migration import check_schema
from pagemill_core.ownership.guard import StorageGuard
from pagemill_core.ownership.keeper import Ownership
from pagemill_core.postgres.database import Database, DatabaseUnavailable
from pagemill_core.settings import Settings
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import StorageRefused, StorageUnavailable
from pagemill_core.storage.s3_urls import OWN_PREFIX
from pagemill_core.vault import Vault

log = structlog.get_logger()

Result = TypeVar("Result")

# libpq reports these as it does an outage, but waiting will not mend them.
_WRONG_SETTING = ("authentication failed", "does not exist", "no password", "pg_hba.conf")


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    database: Database
    broker: Broker
    storage: Storage
    vault: Vault
    outbound: AllowList
    ownership: Ownership
    disks: Disks
    guard: StorageGuard

    def close(self) -> None:
        self.guard.stop()
        self.broker.close()
        self.database.close()


def connect(settings: Settings) -> Services:
    """Waits for the database. Redis and S3 may come later, but must not refuse us."""
    broker = Broker(settings.redis_url)
    database = Database(settings.database_url, broker.publish, settings.database_connections)
    vault = Vault(settings.secret_key.get_secret_value())
    wait_for_database(lambda: check_schema(database))
    wait_for_database(lambda: check_secret_key(database, vault))
    storage = wait_for_database(lambda: own_folder(settings, database))
    broker.check_setting()
    _check_bucket(storage)
    ownership = Ownership(database, storage, settings.database_url)
    disks = Disks(settings.data_disks, settings.min_free_bytes)
    _check_disks(disks, settings.s3_journal_file)
    guard = StorageGuard(database, ownership, disks, settings.s3_journal_file)
    guard.start()
    storage, outbound = storage.guarded_by(guard), AllowList(settings.outbound_allow)
    return Services(settings, database, broker, storage, vault, outbound, ownership, disks, guard)


def own_folder(settings: Settings, database: Database) -> Storage:
    """Without a guard."""
    return Storage.from_settings(settings, f"{OWN_PREFIX}{deployment_id(database)}/")


def wait_for_database(step: Callable[[], Result]) -> Result:
    """For a step of a process's start."""
    while True:
        try:
            return step()
        except DatabaseUnavailable as outage:
            if any(sign in outage.reason for sign in _WRONG_SETTING):
                raise SetupError(f"PAGEMILL_DATABASE_URL is refused: {outage.reason}") from None
            log.warning("waiting for the database", reason=outage.reason)
            time.sleep(1)


def _check_disks(disks: Disks, journal: Path | None) -> None:
    try:
        disks.measure()
        if journal:
            sync_journal(journal)
    except StorageUnavailable as trouble:
        raise SetupError(
            f"PAGEMILL_DATA_DISKS or PAGEMILL_S3_JOURNAL_FILE cannot be used: {trouble.reason}."
        ) from None


def _check_bucket(storage: Storage) -> None:
    try:
        storage.check()
        if not storage.is_encrypted_as_asked("health"):
            raise SetupError(
                "The store ignores PAGEMILL_S3_ENCRYPTION and PAGEMILL_S3_KMS_KEY_ID. "
                "Unset them, and encrypt its disks instead."
            )
    except StorageUnavailable as trouble:
        if isinstance(trouble, StorageRefused) or isinstance(trouble.__cause__, NoCredentialsError):
            raise SetupError(
                f"PAGEMILL_S3_BUCKET cannot be written to ({trouble.reason}). "
                "Check its name, the endpoint, the region, the encryption and the AWS credentials."
            ) from None
