"""A folder in S3: the deployment's own, or a whole bucket that a tenant's grant points into."""

import copy
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, TypedDict

from botocore.exceptions import IncompleteReadError, ResponseStreamingError

from pagemill_core.settings import Settings
from pagemill_core.storage.circuit_breaker import CircuitBreaker
from pagemill_core.storage.connection import S3Connection
from pagemill_core.storage.errors import ObjectMissing, StorageRefused, translated

CHUNK_BYTES = 256 * 1024
LISTING_SIZE = 1000


@dataclass(frozen=True, slots=True)
class Download:
    size: int
    chunks: Generator[bytes, None, None]


class Address(TypedDict):
    Bucket: str
    Key: str


class Guard:
    """Is asked before every change, and objects with StorageUnavailable. This one never does."""

    def admit(self, size: int) -> None:
        """Before new work is taken on, of which `size` bytes have arrived."""

    def writing(self, size: int) -> AbstractContextManager[None]:
        return nullcontext()

    def before_deleting(self) -> None:
        pass


class Storage:
    def __init__(
        self, s3: S3Connection, bucket: str, root: str = "", encryption: Mapping[str, Any] = {}
    ) -> None:
        self._s3, self.client, self.bucket, self.root = s3, s3.client, bucket, root
        self.encryption = encryption
        """What each write asks for. With nothing, it gets the bucket's own encryption."""
        self._guard = Guard()
        self._breaker = CircuitBreaker()

    @classmethod
    def from_settings(cls, settings: Settings, root: str) -> "Storage":
        method = settings.s3_encryption or (settings.s3_kms_key_id and "aws:kms")
        asked = {"ServerSideEncryption": method, "SSEKMSKeyId": settings.s3_kms_key_id}
        encryption = {name: value for name, value in asked.items() if value}
        return cls(S3Connection(settings.s3_endpoint_url), settings.s3_bucket, root, encryption)

    def guarded_by(self, guard: Guard) -> "Storage":
        guarded = copy.copy(self)
        guarded._guard = guard
        return guarded

    def in_bucket(self, bucket: str) -> "Storage":
        """Another bucket keeps its own default encryption: its owner could not use our key."""
        encryption = self.encryption if bucket == self.bucket else {}
        return Storage(self._s3, bucket, "", encryption).guarded_by(self._guard)

    def address(self, key: str) -> Address:
        return Address(Bucket=self.bucket, Key=self.root + key)

    def check(self) -> None:
        """Raises StorageUnavailable unless a write succeeds, which is what a worker needs."""
        self.put("health", b"", "text/plain")

    def admit(self, size: int = 0) -> None:
        """Raises StorageUnavailable if no new work should be taken on. It asks no server."""
        self._guard.admit(size)

    def put(
        self,
        key: str,
        data: bytes | bytearray,
        content_type: str,
        notes: Mapping[str, str] | None = None,
    ) -> None:
        with self.writing(len(data)):
            self.client.put_object(
                **self.address(key),
                Body=bytes(data),
                ContentType=content_type,
                Metadata=notes or {},
                **self.encryption,
            )

    def open(self, key: str) -> Download:
        with self.calling(may_be_missing=True):
            reply = self._s3.reader.get_object(**self.address(key))

        def chunks() -> Generator[bytes, None, None]:
            with closing(reply["Body"]), translated():
                yield from reply["Body"].iter_chunks(CHUNK_BYTES)

        return Download(reply["ContentLength"], chunks())

    def get(self, key: str) -> bytes:
        """For an object that is known to be small."""
        with self.calling(may_be_missing=True):
            # boto3's own retries end with the headers, so a body that breaks off gets one here.
            with suppress(IncompleteReadError, ResponseStreamingError):
                return self._s3.reader.get_object(**self.address(key))["Body"].read()
            return self._s3.reader.get_object(**self.address(key))["Body"].read()

    def notes(self, key: str) -> Mapping[str, str] | None:
        """The object's user metadata; None if there is no such object."""
        with suppress(ObjectMissing):
            try:
                with self.calling(may_be_missing=True):
                    notes = self._s3.reader.head_object(**self.address(key))["Metadata"]
            except StorageRefused:
                # The answer to a HEAD has no body, so only a GET tells a refusal from throttling.
                with self.calling(may_be_missing=True):
                    reply = self._s3.reader.get_object(**self.address(key))
                reply["Body"].close()
                notes = reply["Metadata"]
            # They arrive as headers, which some stores and proxies capitalise.
            return {name.lower(): value for name, value in notes.items()}
        return None

    def is_encrypted_as_asked(self, key: str) -> bool:
        """Some stores, Garage among them, take the request for encryption and ignore it."""
        if not (asked := self.encryption.get("ServerSideEncryption")):
            return True
        with self.calling():
            reply = self._s3.reader.head_object(**self.address(key))
        return bool(reply.get("ServerSideEncryption") == asked)

    def list(self, folder: str, *, after: str = "") -> Sequence[tuple[str, datetime]]:
        """Up to LISTING_SIZE keys in order, each with the time of its upload. Empty at the end."""
        ask = partial(
            self.client.list_objects_v2,
            Bucket=self.bucket,
            Prefix=self.root + folder,
            StartAfter=self.root + after if after else "",
            MaxKeys=LISTING_SIZE,
        )
        with self.calling():
            reply = ask()
            # A store may give up on a long run of deleted keys before it has found any other.
            while not reply.get("Contents") and reply.get("IsTruncated"):
                reply = ask(ContinuationToken=reply["NextContinuationToken"])
        return [
            (entry["Key"].removeprefix(self.root), entry["LastModified"])
            for entry in reply.get("Contents", [])
        ]

    def delete(self, keys: Sequence[str]) -> None:
        """Takes up to LISTING_SIZE keys. One that is missing is no error, though GCS says 404."""
        if not keys:
            return
        self._guard.before_deleting()
        if len(keys) > 1:
            # Some stores lack this call, and some refuse the checksum that it carries.
            with suppress(StorageRefused), self.calling():
                reply = self.client.delete_objects(
                    Bucket=self.bucket,
                    Delete={"Objects": [{"Key": self.root + k} for k in keys], "Quiet": True},
                )
                if not reply.get("Errors"):
                    return
        for key in keys:
            with suppress(ObjectMissing), self.calling(may_be_missing=True):
                self.client.delete_object(**self.address(key))

    def delete_folder(self, folder: str) -> None:
        after = ""
        while listing := self.list(folder, after=after):
            self.delete([key for key, _ in listing])
            after = listing[-1][0]

    def abort_uploads(self, *, begun_before: datetime) -> int:
        """Parts of an unfinished multipart upload are invisible in listings, but are paid for."""
        with self.calling():
            pages = self.client.get_paginator("list_multipart_uploads")
            uploads = [
                upload
                for page in pages.paginate(Bucket=self.bucket, Prefix=self.root)
                for upload in page.get("Uploads", [])
                # MinIO may list the whole bucket's, whatever the prefix.
                if upload["Key"].startswith(self.root) and upload["Initiated"] < begun_before
            ]
        for upload in uploads:
            self._guard.before_deleting()
            with suppress(ObjectMissing), self.calling(may_be_missing=True):
                self.client.abort_multipart_upload(
                    Bucket=self.bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                )
        return len(uploads)

    @contextmanager
    def calling(self, *, may_be_missing: bool = False) -> Iterator[None]:
        """Surrounds each use of the client."""
        with self._breaker.call(), translated(may_be_missing=may_be_missing):
            yield

    @contextmanager
    def writing(self, size: int) -> Iterator[None]:
        """Surrounds each use of the client that stores something."""
        with self._guard.writing(size), self.calling():
            yield
