"""A process's part in keeping, or gaining, its database's ownership of the bucket."""

from datetime import timedelta

import structlog

from pagemill_core.ledger.fleet import ownership as ledger
from pagemill_core.ledger.fleet.ownership import Facts, Standing
from pagemill_core.ownership.owner_record import (
    CHALLENGE_KEY,
    OwnerRecord,
    read_record,
    write_record,
)
from pagemill_core.ownership.succession import judge
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import NotOwner

log = structlog.get_logger()

ROUND_SECONDS = 1
SILENT_ROUNDS = 10
"""For which a challenge must go unanswered. deploy/backup waits as long."""

# A new job or file is put on record at once. These bound what else a copy can miss unnoticed.
_RECORD_WHILE_READING = timedelta(seconds=5)
_RECORD_WHILE_IDLE = timedelta(minutes=1)


class Ownership:
    def __init__(self, database: Database, storage: Storage, database_url: str) -> None:
        """`storage` has no guard."""
        self._database, self._storage = database, storage
        self._address = ledger.address_of(database_url)
        self.standing: Standing = "undecided"
        self._reason = ""
        self._witnessed: str | None = None
        self._unanswered: tuple[OwnerRecord, int] | None = None

    @property
    def is_owner(self) -> bool:
        """As of the last round."""
        return self.standing == "owner"

    @property
    def may_write(self) -> bool:
        """A database that has missed nothing overwrites nothing, so a restart need not wait."""
        return self.standing in ("owner", "restarted")

    def require_right_to_write(self) -> None:
        if self.standing == "undecided":
            self._examine()
        if not self.may_write:
            raise NotOwner(self._reason)

    def require_right_to_delete(self) -> None:
        """Proves it anew, as a deletion cannot be taken back."""
        if self._examine()[0] != "owner":
            raise NotOwner(self._reason)

    def adopt(self) -> None:
        """Takes the bucket over, whoever owns it."""
        record, facts = read_record(self._storage), ledger.read_facts(self._database)
        after = record.since if record else None
        ledger.take_over(self._database, facts.instance, after=after, is_restore=True)
        self.require_right_to_delete()

    def take_round(self, facts: Facts) -> None:
        """Once a second, from one thread."""
        unanswered, self._unanswered = self._unanswered, None
        if self._has_just_been_confirmed(facts):
            self._become("owner", facts)
            return
        standing, record, facts = self._examine()
        if record and standing == "owner":
            is_challenged = read_record(self._storage, CHALLENGE_KEY) == record
            self._confirm(facts, on_record=is_challenged or _is_outdated(record, facts))
        elif record and standing in ("restarted", "promoted"):
            rounds = unanswered[1] if unanswered and unanswered[0] == record else 0
            self._challenge(record, facts, rounds)

    def _has_just_been_confirmed(self, facts: Facts) -> bool:
        """By another process, so that a large fleet asks the bucket no more than a small one."""
        return (
            facts.standing == "owner"
            and facts.owner_instance == facts.instance
            and self._address in facts.addresses
            and facts.confirmed_at is not None
            and 0 <= (facts.now - facts.confirmed_at).total_seconds() < ROUND_SECONDS
        )

    def _examine(self) -> tuple[Standing, OwnerRecord | None, Facts]:
        """The record is left out if this has replaced it."""
        database = self._database
        record, facts = read_record(self._storage), ledger.read_facts(database)
        verdict = judge(
            database, self._storage, record, facts, address=self._address, witnessed=self._witnessed
        )
        match verdict.standing:
            case "heir" | "restored":
                self._take_over(record, facts, is_restore=verdict.standing == "restored")
                return "owner", None, facts
            case "owner" if record is None or record.since != facts.since:
                self._confirm(facts, on_record=True)
                record = None
            case standing if standing != facts.standing:
                ledger.record_standing(database, facts, standing)
        self._become(verdict.standing, facts, verdict.reason)
        return verdict.standing, record, facts

    def _challenge(self, record: OwnerRecord, facts: Facts, silent_rounds: int) -> None:
        if silent_rounds >= SILENT_ROUNDS:
            self._take_over(record, facts, is_restore=False)
            return
        if not silent_rounds:
            if self.standing == "promoted":
                # An answer must count for good, though a standby may be a little behind.
                ledger.record_challenge(self._database, facts, record.stored)
            write_record(self._storage, record, CHALLENGE_KEY)
        self._unanswered = (record, silent_rounds + 1)

    def _take_over(self, record: OwnerRecord | None, facts: Facts, *, is_restore: bool) -> None:
        after = record.since if record else None
        ledger.take_over(self._database, facts.instance, after=after, is_restore=is_restore)
        self._confirm(facts, on_record=True)
        self._become("owner", facts)

    def _confirm(self, facts: Facts, *, on_record: bool) -> None:
        timeline = ledger.timeline(self._database) if on_record else None
        times = ledger.confirm(self._database, facts.instance, self._address)
        if times is None:
            raise NotOwner("the database has just restarted")
        if on_record:
            record = OwnerRecord(
                instance=facts.instance,
                since=times[0],
                confirmed_at=times[1],
                timeline=timeline,
                newest_work=facts.newest_work,
                address=self._address,
            )
            write_record(self._storage, record)

    def _become(self, standing: Standing, facts: Facts, reason: str = "") -> None:
        if standing == "owner":
            self._witnessed = facts.instance
        before, self._reason, self.standing = self.standing, reason, standing
        if standing == before:
            return
        if standing == "copy":
            remedy = "If the other database is out of use, run `pagemill adopt`."
            log.warning("the bucket is read-only to this database", reason=reason, remedy=remedy)
        elif standing != "owner":
            log.info("the database does not own the bucket yet", reason=reason)
        elif before != "undecided":
            log.info("the database owns the bucket")


def _is_outdated(record: OwnerRecord, facts: Facts) -> bool:
    allowed = _RECORD_WHILE_READING if facts.is_reading_pages else _RECORD_WHILE_IDLE
    return record.newest_work != facts.newest_work or facts.now - record.confirmed_at > allowed
