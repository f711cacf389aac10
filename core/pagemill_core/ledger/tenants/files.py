"""Uploaded files. A job copies the one that it reads, so no job depends on a file.

Deleting a file makes it expire, which hides it. Its object goes next, and its row last.
"""

import re
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from pagemill_core.errors import NotFound, Unavailable
from pagemill_core.ledger.listings import newest_first
from pagemill_core.ledger.schema.files import files
from pagemill_core.postgres.database import Database, Row, as_record
from pagemill_core.storage.bucket import LISTING_SIZE, Storage
from pagemill_core.storage.sources import StoredSource

FILES = "files/"
FILE_ID = r"file_[0-9a-f]{24}"

_KEY = re.compile(rf"{FILES}({FILE_ID})/document")


@dataclass(frozen=True, slots=True)
class StoredFile:
    id: str
    filename: str
    purpose: str
    source: StoredSource
    created_at: datetime
    expires_at: datetime


def file_key(file_id: str) -> str:
    return f"{FILES}{file_id}/document"


def no_such_file() -> NotFound:
    return NotFound("There is no such file. It may have been deleted, or have expired.")


def record_file(
    database: Database,
    tenant_id: int,
    file_id: str,
    source: StoredSource,
    *,
    filename: str,
    purpose: str,
    lifetime: timedelta,
    deadline: datetime,
) -> StoredFile:
    """Past `deadline` the sweep of orphans may have taken the object, so it is not recorded."""
    row = database.row(
        """INSERT INTO files (public_id, tenant_id, filename, purpose, source_key, source_digest,
                              source_bytes, media_type, expires_at)
           SELECT :id, :tenant, :filename, :purpose, :key, :digest, :size, :media_type,
                  now() + :lifetime
           WHERE now() < :deadline RETURNING *""",
        id=file_id,
        tenant=tenant_id,
        filename=filename,
        purpose=purpose,
        lifetime=lifetime,
        deadline=deadline,
        **asdict(source),
    )
    if row is None:
        raise Unavailable("The file could not be recorded in time. Upload it again.")
    return _stored_file(row)


def find_file(database: Database, tenant_id: int, file_id: str) -> StoredFile:
    row = re.fullmatch(FILE_ID, file_id) and database.row(
        "SELECT * FROM files WHERE public_id = :id AND tenant_id = :tenant AND expires_at > now()",
        id=file_id,
        tenant=tenant_id,
    )
    if row is None:
        raise no_such_file()
    return _stored_file(row)


def list_files(
    database: Database,
    tenant_id: int,
    *,
    purpose: str | None,
    after: str | None,
    skip: int,
    limit: int,
) -> tuple[list[StoredFile], int]:
    """Newest first, and how many there are without `skip` and `limit`."""
    # If `after` is gone, as when a client deletes what it lists, the list starts from the top.
    find = "SELECT id FROM files WHERE public_id = :id AND tenant_id = :tenant"
    last = database.row(find, id=after, tenant=tenant_id) if after else None
    visible = files.select().where(files.c.expires_at > sa.func.now())
    chosen = visible.filter_by(purpose=purpose) if purpose is not None else visible
    query = newest_first(chosen, files, last.id if last else None, tenant_id=tenant_id)
    rows = database.rows(query.offset(sa.literal(skip, sa.BigInteger)).limit(limit))
    (total,) = database.one(query.with_only_columns(sa.func.count()).order_by(None))
    return [_stored_file(row) for row in rows], total


def expire_file(database: Database, file_id: str) -> None:
    database.rows("UPDATE files SET expires_at = created_at WHERE public_id = :id", id=file_id)


def expired_files(database: Database) -> list[str]:
    rows = database.rows(
        "SELECT public_id FROM files WHERE expires_at <= now() LIMIT :limit", limit=LISTING_SIZE
    )
    return [row.public_id for row in rows]


def purge_files(database: Database, storage: Storage, file_ids: Collection[str]) -> None:
    """For expired files only. It may be repeated, and by several processes at once."""
    storage.delete([file_key(file_id) for file_id in file_ids])
    database.rows(
        """DELETE FROM files WHERE id IN (
               SELECT id FROM files WHERE public_id = ANY(:ids) FOR UPDATE SKIP LOCKED)""",
        ids=list(file_ids),
    )


def orphans_among(database: Database, keys: Collection[str]) -> list[str]:
    """A key of another form is left alone, as a later release may have written it."""
    key_of = {match[1]: key for key in keys if (match := _KEY.fullmatch(key))}
    rows = database.rows("SELECT public_id FROM files WHERE public_id = ANY(:ids)", ids=[*key_of])
    recorded = {row.public_id for row in rows}
    return [key for file_id, key in key_of.items() if file_id not in recorded]


def _stored_file(row: Row) -> StoredFile:
    return as_record(StoredFile, row, id=row.public_id, source=StoredSource.from_row(row))
