"""A job's extracted fields in the bucket: gzipped JSON, which gives them a checksum."""

import gzip
import zlib

from pagemill_core.document.stored import MEDIA_TYPE
from pagemill_core.resources import Fields
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import Damaged, read_checked


def write_fields(storage: Storage, key: str, fields: Fields) -> None:
    storage.put(key, gzip.compress(fields.model_dump_json().encode(), mtime=0), MEDIA_TYPE)


def read_fields(storage: Storage, key: str) -> Fields:
    """Raises ObjectLost."""

    def decode(data: bytes) -> Fields:
        try:
            return Fields.model_validate_json(gzip.decompress(data))
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
            raise Damaged from None

    return read_checked(storage, key, decode)
