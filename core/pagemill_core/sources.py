"""Taking a document in, from an upload or a download: sniffed, capped and hashed as it passes."""

import hashlib
import re
from dataclasses import dataclass

from pagemill_core.database import Row
from pagemill_core.errors import TooLarge
from pagemill_core.file_types import SNIFF_BYTES, sniff
from pagemill_core.storage import Storage, Upload


@dataclass(frozen=True, slots=True)
class StoredSource:
    key: str
    digest: str
    size: int
    media_type: str

    @classmethod
    def from_row(cls, job: Row) -> "StoredSource":
        return cls(job.source_key, job.source_digest, job.source_bytes, job.media_type)


def storable_name(name: str) -> str:
    """A file's name in any script, without what Postgres or a terminal cannot take."""
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "\ufffd", name[-1000:])


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"The document is larger than the limit of {limit:,} bytes. Split it into smaller files."
    )


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise too_large(limit)


class SourceWriter:
    def __init__(self, storage: Storage, key: str, *, max_bytes: int) -> None:
        self._upload = Upload(storage, key, "application/octet-stream")
        self._storage, self._key, self._max_bytes = storage, key, max_bytes
        self._head = b""
        self._media_type: str | None = None
        self._hash = hashlib.sha256()
        self._size = 0

    def write(self, data: bytes | bytearray) -> None:
        self._size += len(data)
        check_size(self._size, self._max_bytes)
        self._storage.admit(self._size)
        if self._media_type is None:
            self._head += data[: SNIFF_BYTES - len(self._head)]
            if len(self._head) == SNIFF_BYTES:
                self._media_type = sniff(self._head)
        self._hash.update(data)
        self._upload.write(data)

    def describe(self) -> StoredSource:
        """Once everything is written. The object exists only after `finish`."""
        media_type = self._media_type or sniff(self._head)
        return StoredSource(self._key, self._hash.hexdigest(), self._size, media_type)

    def finish(self) -> None:
        self._upload.finish()

    @property
    def has_loose_parts(self) -> bool:
        return self._upload.has_loose_parts

    def abandon(self) -> None:
        self._upload.abandon()
