"""The bucket's half of the proof of ownership: two small objects in the deployment's folder."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, ValidationError

from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import ObjectMissing

OWNER_KEY = "owner"
CHALLENGE_KEY = "challenge"
"""A copy of the record. It asks the owner to show that it runs, by writing a new one."""


class OwnerRecord(BaseModel):
    """Written only after the database has committed `since` and `confirmed_at`."""

    model_config = ConfigDict(frozen=True)

    instance: str
    since: datetime
    confirmed_at: datetime
    timeline: int | None
    newest_work: str
    address: str

    @property
    def stored(self) -> bytes:
        return self.model_dump_json().encode()


def read_record(storage: Storage, key: str = OWNER_KEY) -> OwnerRecord | None:
    try:
        return OwnerRecord.model_validate_json(storage.get(key))
    except (ObjectMissing, ValidationError):
        return None


def write_record(storage: Storage, record: OwnerRecord, key: str = OWNER_KEY) -> None:
    storage.put(key, record.stored, "application/json")
