"""A job's extracted fields in the bucket, stored as its pages are."""

from pydantic import TypeAdapter

from pagemill_core.document import stored
from pagemill_core.resources import Fields
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.page_objects import read_stored

_FIELDS = TypeAdapter(Fields)


def write_fields(storage: Storage, key: str, fields: Fields) -> None:
    storage.put(key, stored.compress(_FIELDS.dump_json(fields)), stored.MEDIA_TYPE)


def read_fields(storage: Storage, key: str) -> Fields:
    """Raises ObjectLost."""
    return read_stored(storage, key, lambda data: stored.decode(data, _FIELDS))
