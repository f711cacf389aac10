"""Whether a database owns its bucket, may take it over, or is a copy. Nothing is changed here.

From the inside a snapshot looks like a restart, and a promoted clone like a failover. They differ
in what they have missed, in where they are reached, and in whether the old owner still answers.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from pagemill_core.ledger.fleet.ownership import Facts, timeline
from pagemill_core.ledger.orphans import orphans_among
from pagemill_core.ownership.owner_record import OwnerRecord
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.object_keys import JOBS

LONGEST_REPLICATION_LAG = timedelta(seconds=60)
_SET_BY_THE_RESTORE_SCRIPT = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, slots=True)
class Verdict:
    standing: Literal["owner", "heir", "restored", "restarted", "promoted", "copy"]
    """An `heir` and a `restored` database take over at once."""
    reason: str = ""


def judge(
    database: Database,
    storage: Storage,
    record: OwnerRecord | None,
    facts: Facts,
    *,
    address: str,
    witnessed: str | None = None,
) -> Verdict:
    """Read `record` before `facts`. `witnessed` is the last owner that this process worked for."""
    if record is None:
        return _judge_vacancy(database, storage, facts)
    if facts.since is None or facts.confirmed_at is None or facts.since < record.since:
        return Verdict("copy", f"the database at {record.address} owns it")
    missed = record.confirmed_at - facts.confirmed_at
    # An earlier term's record is a late write, or one that an adoption is about to replace.
    knows_all = record.since < facts.since or missed <= timedelta(0)
    if facts.owner_instance == facts.instance and knows_all:
        return Verdict("owner")
    if not _is_same_cluster(facts):
        return Verdict("copy", f"it comes from a dump of the database at {record.address}")
    is_recent = knows_all or missed <= LONGEST_REPLICATION_LAG
    if is_recent and witnessed == record.instance != facts.instance:
        return Verdict("heir")
    if is_recent and _was_promoted(database, record):
        if facts.challenged_record in (None, record.stored):
            return Verdict("promoted", "it waits to see whether the old primary still runs")
        return Verdict("copy", f"it was promoted while the database at {record.address} still ran")
    if not knows_all:
        return Verdict("copy", f"the database at {record.address} has gone on without it")
    if address not in facts.addresses:
        return Verdict("copy", f"it was copied or moved from {record.address}")
    return Verdict("restarted", "it waits to see whether it is the only one after its restart")


def _judge_vacancy(database: Database, storage: Storage, facts: Facts) -> Verdict:
    """The bucket is new, or restored, or was last used by a version that kept no record."""
    if facts.owner_instance == facts.instance and facts.standing == "owner":
        return Verdict("owner")
    last_life = facts.swept_at
    if last_life == _SET_BY_THE_RESTORE_SCRIPT:
        return Verdict("restored")
    # The script has vacated the bucket for another database, not for a copy that still runs.
    if facts.standing == "copy" and facts.owner_instance is not None:
        return Verdict("copy", "it has been a copy, and has not been adopted since")
    if last_life is None:
        return Verdict("heir" if facts.owner_instance is None else "restored")
    # Job ids are random, so one listing is a fair sample.
    sample = storage.list(JOBS)
    if all(written_at > last_life for _, written_at in sample):
        return Verdict("restored")
    if facts.owner_instance is None:
        later = [key for key, written_at in sample if written_at > last_life and "/source-" in key]
        if orphans_among(database, later):
            return Verdict("copy", "the bucket has newer jobs than it knows")
    elif not _is_same_cluster(facts):
        return Verdict("copy", "it was restored without the bucket")
    return Verdict("heir")


def _is_same_cluster(facts: Facts) -> bool:
    """As the owner's that these rows come from, or a physical copy of it."""
    return (facts.owner_instance or "").partition("@")[0] == facts.instance.partition("@")[0]


def _was_promoted(database: Database, record: OwnerRecord) -> bool:
    return record.timeline is not None and (timeline(database) or 0) > record.timeline
