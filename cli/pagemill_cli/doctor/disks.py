"""Checks of the disks under a Postgres and an S3 store on this host."""

from pagemill_cli.doctor.finding import Finding
from pagemill_core.disks import Disks, sync_journal
from pagemill_core.ledger.fleet.ownership import read_facts
from pagemill_core.postgres.database import Database
from pagemill_core.settings import Settings
from pagemill_core.storage.errors import StorageUnavailable

_MAKE_ROOM = "Make room there, or delete jobs: docs/operations.md#a-full-disk."


def check_disks(settings: Settings, database: Database | None) -> Finding:
    try:
        disks = Disks(settings.data_disks, settings.min_free_bytes).measure()
        if settings.s3_journal_file:
            sync_journal(settings.s3_journal_file)
    except StorageUnavailable as trouble:
        remedy = "Correct PAGEMILL_DATA_DISKS or PAGEMILL_S3_JOURNAL_FILE."
        return Finding("disk", "failed", trouble.reason, remedy)
    if not disks:
        if database and read_facts(database).is_disk_full:
            remedy = "Run `pagemill doctor` beside the API, which names it."
            return Finding("disk", "failed", "The store's or the database's is full.", remedy)
        if settings.min_free_bytes:
            detail = "PAGEMILL_MIN_FREE_BYTES has no effect on this process."
            return Finding("disk", "warning", detail, "Name the disks in PAGEMILL_DATA_DISKS.")
        return Finding("disk", "skipped", "PAGEMILL_DATA_DISKS names none.")
    disk = min(disks, key=lambda disk: disk.room)
    if disk.room_for_accepted_work < 0:
        return Finding("disk", "failed", f"All work waits: {disk}.", _MAKE_ROOM)
    if disk.room < 0:
        return Finding("disk", "failed", f"New work is refused: {disk}.", _MAKE_ROOM)
    if disk.room < disk.reserve:
        return Finding("disk", "warning", f"Little room is left: {disk}.", _MAKE_ROOM)
    if (journal := settings.s3_journal_file) and not journal.exists():
        detail = f"{journal} does not exist, so a power cut may lose the latest objects."
        return Finding("disk", "warning", detail, "Correct PAGEMILL_S3_JOURNAL_FILE.")
    return Finding("disk", "ok", f"There is room: {disk}.")
