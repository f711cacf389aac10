"""Whether this database is the bucket's owner, or a copy of it."""

from pagemill_cli.doctor.finding import Finding
from pagemill_core.errors import Unavailable
from pagemill_core.ledger.fleet.ownership import address_of, read_facts
from pagemill_core.ownership.owner_record import read_record
from pagemill_core.ownership.succession import judge
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Storage


def check_ownership(database: Database, storage: Storage, database_url: str) -> Finding:
    try:
        record, facts = read_record(storage), read_facts(database)
        verdict = judge(database, storage, record, facts, address=address_of(database_url))
    except Unavailable as outage:
        return Finding("ownership", "failed", outage.reason, "Run this again.")
    match verdict.standing:
        case "owner":
            return Finding("ownership", "ok", "This database owns the bucket.")
        case "heir" | "restored":
            return Finding("ownership", "ok", "The first process to start will take the bucket.")
        case "copy":
            return Finding(
                "ownership",
                "failed",
                f"This database is a copy, and changes nothing in the bucket: {verdict.reason}.",
                "If the other database is out of use, run `pagemill adopt`. To run both, give "
                "this one a bucket of its own: docs/operations.md#who-owns-the-bucket.",
            )
    detail = f"This database does not own the bucket yet: {verdict.reason}."
    return Finding("ownership", "warning", detail, "That takes 10 s once a process runs.")
