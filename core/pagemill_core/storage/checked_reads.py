"""Reading our own objects. Each read gives all that was written, or says loss from outage.

An object is lost if it is missing, short or corrupt, or if the store keeps failing on it while it
takes a new object and gives that back. Anything else is an outage, and `StorageUnavailable`.
"""

import hashlib
import os
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from botocore import exceptions as boto
from urllib3.exceptions import ProtocolError

from pagemill_core.errors import SourceLost
from pagemill_core.storage.bucket import Download, Storage
from pagemill_core.storage.errors import (
    ObjectMissing,
    StorageRefused,
    StorageUnavailable,
    is_throttling,
)
from pagemill_core.storage.sources import LARGE_SOURCE_BYTES, StoredSource

Value = TypeVar("Value")

LONE_FAULT_RETRY_SECONDS = (1, 3, 10, 30, 60, 120)

_FURTHER_LOOKS = 2
_PAUSE_SECONDS = 0.1
# Garage keeps up to 3 KiB in its index, which says nothing about the disk that holds its blocks.
_PROBE_BYTES = 8192
_BROKEN_OFF = (
    boto.IncompleteReadError,
    boto.ResponseStreamingError,
    boto.ConnectionClosedError,
    ProtocolError,
)


class ObjectLost(ObjectMissing):
    """The store works, and does not have what was written."""


class Damaged(Exception):
    """These bytes are not the ones that were written."""


class Checksum(NamedTuple):
    size: int
    digest: str
    """SHA-256, in hexadecimal."""


_Trouble = ObjectMissing | Damaged | StorageUnavailable


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_checked(storage: Storage, key: str, decode: Callable[[bytes], Value]) -> Value:
    """For a small object. `decode` raises Damaged."""
    return _insist(storage, lambda: decode(storage.get(key)))


def read_jpeg(storage: Storage, key: str, digest: str | None) -> bytes:
    """Without a digest, only the first and last markers can be checked."""

    def checked(data: bytes) -> bytes:
        is_framed = data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")
        if not (digest_of(data) == digest if digest else is_framed):
            raise Damaged
        return data

    return read_checked(storage, key, checked)


def open_checked(storage: Storage, key: str, checksum: Checksum | None) -> Download:
    """The last chunk comes only if all were right. Without a checksum, it must not be empty."""

    def begin() -> tuple[int, bytes, Generator[bytes, None, None]]:
        download = storage.open(key)
        rest = _verified(download, checksum)
        return download.size, next(rest), rest

    def read_through() -> None:
        for _ in begin()[2]:
            pass

    def chunks() -> Generator[bytes, None, None]:
        with closing(rest):
            try:
                yield first
                yield from rest
            except (Damaged, StorageUnavailable) as trouble:
                _look_again(storage, read_through, trouble)
                raise StorageUnavailable("a download broke off") from None

    size, first, rest = _insist(storage, begin)
    return Download(size, chunks())


def open_source(storage: Storage, source: StoredSource) -> Download:
    """A job's document or a stored file. Raises SourceLost, as its chunks may."""
    checksum = Checksum(source.size, source.digest)

    def checked(data: bytes) -> bytes:
        if digest_of(data) != source.digest:
            raise Damaged
        return data

    def read() -> Generator[bytes, None, None]:
        try:
            if source.size <= LARGE_SOURCE_BYTES:
                data = read_checked(storage, source.key, checked)
                yield b""
                yield data
            else:
                download = open_checked(storage, source.key, checksum)
                yield b""
                yield from download.chunks
        except ObjectLost:
            raise SourceLost(
                "The document was lost from storage, or damaged there. Send it again."
            ) from None

    chunks = read()
    next(chunks)  # It is open now, so most losses are known before a reply begins.
    return Download(source.size, chunks)


def is_lone_fault(storage: Storage, error: StorageUnavailable) -> bool:
    """Whether the store failed this very request, while it works otherwise."""
    if _is_stores_answer(error):
        with suppress(StorageUnavailable):
            _probe(storage)
            return True
    return False


def _verified(download: Download, checksum: Checksum | None) -> Generator[bytes, None, None]:
    digest, held = hashlib.sha256(), b""
    with closing(download.chunks) as chunks:
        for chunk in chunks:
            if checksum and download.size != checksum.size:
                raise Damaged
            if held:
                yield held
            digest.update(held := chunk)
    if not held or (checksum and digest.hexdigest() != checksum.digest):
        raise Damaged
    yield held


def _insist(storage: Storage, read: Callable[[], Value]) -> Value:
    try:
        return read()
    except (ObjectMissing, Damaged, StorageUnavailable) as trouble:
        return _look_again(storage, read, trouble)


def _look_again(storage: Storage, read: Callable[[], Value], trouble: _Trouble) -> Value:
    """Each failure must be followed by a probe that passes, or the store itself is in doubt."""
    for looks_left in range(_FURTHER_LOOKS, -1, -1):
        if isinstance(trouble, StorageUnavailable) and not _is_stores_answer(trouble):
            raise trouble
        _probe(storage)
        if isinstance(trouble, ObjectMissing) or not looks_left:
            break
        if isinstance(trouble, StorageUnavailable):
            time.sleep(_PAUSE_SECONDS)
        try:
            return read()
        except (ObjectMissing, Damaged, StorageUnavailable) as again:
            trouble = again
    raise ObjectLost from trouble


def _is_stores_answer(error: StorageUnavailable) -> bool:
    """Silence, a refusal and a request to slow down say nothing about one object."""
    cause = error.__cause__
    if isinstance(cause, boto.ClientError) and not isinstance(error, StorageRefused):
        status = cause.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return status >= 500 and not is_throttling(cause)
    return isinstance(cause, _BROKEN_OFF)


def _probe(storage: Storage) -> None:
    """New bytes, since a store may keep equal blocks once. The keys are few, and never deleted."""
    data = os.urandom(_PROBE_BYTES)
    key = f"probes/{data[0]:02x}"
    storage.put(key, data, "application/octet-stream")
    with suppress(ObjectMissing):
        if storage.get(key) == data:
            return
    raise StorageUnavailable("a new object cannot be read back")
