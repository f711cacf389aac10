"""The database's half of the proof that it owns the bucket. `succession` has the rules.

The bucket must never hear of a commit that a crash could take back, so a statement whose result
goes there sets `synchronous_commit` for itself.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import psycopg
import sqlalchemy as sa

from pagemill_core.ledger.schema.batches import batches
from pagemill_core.ledger.schema.files import files
from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.postgres.connections import parse_url
from pagemill_core.postgres.database import Database, Session, as_record

Standing = Literal["undecided", "owner", "restarted", "promoted", "copy"]
"""`restarted` and `promoted` become the owner unless the old one answers their challenge."""

RESTORE_GRACE = timedelta(days=7)
# A start after so long cannot be told from the restore of a whole machine.
_LONG_STOP = timedelta(days=1)

_FACTS = """-- What the database knows of its own standing.
    SELECT now(), database_instance() AS instance, bucket_standing AS standing,
        owner_instance, owner_since AS since, owner_confirmed_at AS confirmed_at,
        owner_addresses AS addresses, challenged_record, swept_at,
        concat((SELECT max(id) FROM jobs), '/', (SELECT max(id) FROM files)) AS newest_work,
        EXISTS (SELECT FROM workers WHERE in_flight > 0) AS is_reading_pages,
        coalesce(disk_full_until > now(), false) AS is_disk_full
    FROM deployment"""

_BEGIN_TERM = """-- Makes the instance the owner, in a term later than any before.
    UPDATE deployment SET bucket_standing = 'owner', owner_instance = :instance,
        owner_since = greatest(now(), owner_since, CAST(:after AS timestamptz))
            + interval '1 microsecond',
        owner_confirmed_at = greatest(now(), owner_confirmed_at),
        owner_addresses = CASE WHEN :is_restore THEN '{}' ELSE owner_addresses END,
        challenged_record = NULL
    RETURNING set_config('synchronous_commit', 'local', true)"""

_CONFIRM = """-- Extends the owner's term to the present.
    UPDATE deployment SET bucket_standing = 'owner',
        owner_confirmed_at = greatest(now(), owner_confirmed_at + interval '1 microsecond'),
        owner_addresses = array_remove(owner_addresses, :address) || CAST(:address AS text)
    WHERE owner_instance = :instance AND database_instance() = :instance
    RETURNING owner_since, owner_confirmed_at,
              set_config('synchronous_commit', 'local', true)"""


@dataclass(frozen=True, slots=True)
class Facts:
    now: datetime
    instance: str
    standing: Standing
    owner_instance: str | None
    """The instance that these rows last were in as the owner's."""
    since: datetime | None
    confirmed_at: datetime | None
    addresses: list[str]
    """At which the owner's processes have reached it."""
    challenged_record: bytes | None
    swept_at: datetime | None
    newest_work: str
    is_reading_pages: bool
    is_disk_full: bool


def read_facts(database: Database) -> Facts:
    return as_record(Facts, database.one(_FACTS))


def timeline(database: Database) -> int | None:
    """A promotion raises it. None where a managed Postgres does not tell."""
    with database.session() as session:
        try:
            row = session.one("SELECT pg_walfile_name(pg_current_wal_lsn()) AS file")
        except psycopg.DatabaseError:
            if session.driver.closed:
                raise
            return None
    return int(row.file[:8], 16)


def take_over(
    database: Database, instance: str, *, after: datetime | None, is_restore: bool
) -> None:
    """Begins a term that outranks the one begun at `after`, if this still is that instance."""
    with database.transaction() as session:
        before = session.row(
            """SELECT owner_confirmed_at < now() - :long_stop AS was_long_stopped, restored_at
               FROM deployment WHERE database_instance() = :instance FOR UPDATE""",
            long_stop=_LONG_STOP,
            instance=instance,
        )
        if before is None:
            return
        session.rows(_BEGIN_TERM, instance=instance, after=after, is_restore=is_restore)
        if is_restore or before.was_long_stopped:
            _spare_expired(session, except_spared_at=None if is_restore else before.restored_at)


def _spare_expired(session: Session, *, except_spared_at: datetime | None) -> None:
    """But not again at every start of a service that seldom runs."""
    spared_until = except_spared_at and except_spared_at + RESTORE_GRACE
    for table in (batches, jobs, files):
        expiry, now = table.c.expires_at, sa.func.now()
        # A file that was deleted expires at its creation.
        is_due = (expiry <= now) & (expiry != table.c.created_at)
        spare = table.update().where(is_due, expiry.is_distinct_from(spared_until))
        session.rows(spare.values(expires_at=now + RESTORE_GRACE))
    session.rows("UPDATE deployment SET restored_at = now()")


def confirm(database: Database, instance: str, address: str) -> tuple[datetime, datetime] | None:
    """The term's beginning and the present; None if another instance has answered."""
    row = database.row(_CONFIRM, instance=instance, address=address)
    return (row.owner_since, row.owner_confirmed_at) if row else None


def record_standing(database: Database, facts: Facts, standing: Standing) -> None:
    """Unless the database has taken over since these facts were read."""
    database.rows(
        """UPDATE deployment SET bucket_standing = :standing
           WHERE owner_since IS NOT DISTINCT FROM CAST(:since AS timestamptz)""",
        standing=standing,
        since=facts.since,
    )


def record_challenge(database: Database, facts: Facts, record: bytes) -> None:
    database.rows(
        """UPDATE deployment SET challenged_record = coalesce(challenged_record, :record)
           WHERE owner_since IS NOT DISTINCT FROM CAST(:since AS timestamptz)""",
        record=record,
        since=facts.since,
    )


def address_of(database_url: str) -> str:
    parts = parse_url(database_url)
    return f"{parts.get('host', '')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"
