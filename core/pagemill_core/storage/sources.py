"""Taking a document in, from an upload or a download: sniffed, capped and hashed as it passes."""

import hashlib
from dataclasses import dataclass

from pagemill_core.errors import TooLarge
from pagemill_core.postgres.database import Row
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.file_types import SNIFF_BYTES, sniff
from pagemill_core.storage.upload import Upload

LARGE_SOURCE_BYTES = 2_000_000
"""A larger document is read as a stream, and nodes keep their copy of it for a while.

The index `jobs_by_large_source` has this number in it.
"""


@dataclass(frozen=True, slots=True)
class StoredSource:
    key: str
    digest: str
    size: int
    media_type: str

    @classmethod
    def from_row(cls, job: Row) -> "StoredSource":
        return cls(job.source_key, job.source_digest, job.source_bytes, job.media_type)


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"The document is larger than the limit of {limit:,} bytes. Split it into smaller files."
    )


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise too_large(limit)


class SourceMeter:
    """Keeps nothing of the document."""

    def __init__(self, key: str, *, max_bytes: int) -> None:
        self._key, self._max_bytes = key, max_bytes
        self._head = b""
        self._hash = hashlib.sha256()
        self._size = 0

    def expect(self, size: int) -> None:
        """Refuses at once a declared size that `write` would refuse on the way."""
        check_size(size, self._max_bytes)

    def write(self, data: bytes | bytearray) -> None:
        self._size += len(data)
        check_size(self._size, self._max_bytes)
        if len(self._head) < SNIFF_BYTES:
            self._head += data[: SNIFF_BYTES - len(self._head)]
            if len(self._head) == SNIFF_BYTES:
                sniff(self._head)  # Refuses early what no name could save.
        self._hash.update(data)

    def describe(self, filename: str | None) -> StoredSource:
        """Once everything is written."""
        media_type = sniff(self._head, filename)
        return StoredSource(self._key, self._hash.hexdigest(), self._size, media_type)


class SourceWriter(SourceMeter):
    """The object exists only after `finish`."""

    def __init__(self, storage: Storage, key: str, *, max_bytes: int) -> None:
        super().__init__(key, max_bytes=max_bytes)
        self._storage, self._upload = storage, Upload(storage, key, "application/octet-stream")

    def expect(self, size: int) -> None:
        super().expect(size)
        # By its end it has taken its room in the store, and must be admitted beside that.
        self._storage.admit(2 * size)

    def write(self, data: bytes | bytearray) -> None:
        super().write(data)
        self._storage.admit(self._size)
        self._upload.write(data)

    def finish(self) -> None:
        self._upload.finish()

    @property
    def has_loose_parts(self) -> bool:
        return self._upload.has_loose_parts

    def abandon(self) -> None:
        self._upload.abandon()
