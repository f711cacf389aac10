"""A folder in S3: the deployment's own, or a whole bucket that a tenant's grant points into."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import urllib3
from botocore.exceptions import BotoCoreError, ClientError

from pagemill_core.errors import Unavailable
from pagemill_core.s3_connection import S3Connection

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

CHUNK_BYTES = 256 * 1024
PART_BYTES = 8 * 1024 * 1024
LISTING_SIZE = 1000

# NoSuchUpload answers the retry of a call that had already completed its upload.
_PASSING_CODES = ("ExpiredToken", "NoSuchUpload", "RequestTimeout", "RequestTimeTooSkewed")


class StorageUnavailable(Unavailable):
    def __init__(self, reason: str) -> None:
        super().__init__("Object storage is not answering. Try again shortly.", reason)


class StorageRefused(StorageUnavailable):
    """The store answered no. For our own bucket that too is an outage, until someone mends it."""


class ObjectMissing(Exception):
    """Its message, if it has one, is for the user."""


@dataclass(frozen=True, slots=True)
class Download:
    size: int
    chunks: Generator[bytes, None, None]


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in ("NoSuchKey", "404"):
            raise ObjectMissing from None
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        is_passing = status >= 500 or status in (408, 429) or code in _PASSING_CODES
        raise (StorageUnavailable if is_passing else StorageRefused)(code) from error
    except (BotoCoreError, urllib3.exceptions.HTTPError) as error:
        raise StorageUnavailable(str(error)) from error


class Storage:
    def __init__(self, s3: S3Connection, bucket: str, root: str = "") -> None:
        self._s3, self.client, self.bucket, self.root = s3, s3.client, bucket, root

    def in_bucket(self, bucket: str) -> "Storage":
        return Storage(self._s3, bucket)

    def check(self) -> None:
        """Raises StorageUnavailable unless a write succeeds, which is what a worker needs."""
        self.put("health", b"", "text/plain")

    def put(
        self,
        key: str,
        data: bytes | bytearray,
        content_type: str,
        notes: Mapping[str, str] | None = None,
    ) -> None:
        body, place = bytes(data), (self.bucket, self.root + key)
        with _translated():
            if not notes and self._s3.shortcut("PUT", *place, body, content_type) is not None:
                return
            self.client.put_object(
                Bucket=self.bucket,
                Key=self.root + key,
                Body=body,
                ContentType=content_type,
                Metadata=notes or {},
            )

    def open(self, key: str) -> Download:
        with _translated():
            reply = self.client.get_object(Bucket=self.bucket, Key=self.root + key)

        def chunks() -> Generator[bytes, None, None]:
            try:
                with _translated():
                    yield from reply["Body"].iter_chunks(CHUNK_BYTES)
            finally:
                reply["Body"].close()

        return Download(reply["ContentLength"], chunks())

    def get(self, key: str) -> bytes:
        """For an object that is known to be small."""
        with _translated():
            data = self._s3.shortcut("GET", self.bucket, self.root + key)
        return b"".join(self.open(key).chunks) if data is None else data

    def notes(self, key: str) -> Mapping[str, str] | None:
        """The object's user metadata; None if there is no such object."""
        with suppress(ObjectMissing), _translated():
            notes = self.client.head_object(Bucket=self.bucket, Key=self.root + key)["Metadata"]
            # They arrive as headers, which some stores and proxies capitalise.
            return {name.lower(): value for name, value in notes.items()}
        return None

    def list(self, folder: str, *, after: str = "") -> Sequence[tuple[str, datetime]]:
        """Up to LISTING_SIZE keys in order, each with the time of its upload. Empty at the end."""
        ask = partial(
            self.client.list_objects_v2,
            Bucket=self.bucket,
            Prefix=self.root + folder,
            StartAfter=self.root + after if after else "",
            MaxKeys=LISTING_SIZE,
        )
        with _translated():
            reply = ask()
            # A store may give up on a long run of deleted keys before it has found any other.
            while not reply.get("Contents") and reply.get("IsTruncated"):
                reply = ask(ContinuationToken=reply["NextContinuationToken"])
        return [
            (entry["Key"].removeprefix(self.root), entry["LastModified"])
            for entry in reply.get("Contents", [])
        ]

    def delete(self, keys: Sequence[str]) -> None:
        """Takes up to LISTING_SIZE keys."""
        if len(keys) > 1:
            try:
                with _translated():
                    reply = self.client.delete_objects(
                        Bucket=self.bucket,
                        Delete={"Objects": [{"Key": self.root + k} for k in keys], "Quiet": True},
                    )
                if not reply.get("Errors"):
                    return
            except StorageRefused:
                pass  # Some stores refuse the checksum that this call carries.
        for key in keys:
            with _translated():
                self.client.delete_object(Bucket=self.bucket, Key=self.root + key)

    def delete_folder(self, folder: str) -> None:
        after = ""
        while listing := self.list(folder, after=after):
            self.delete([key for key, _ in listing])
            after = listing[-1][0]

    def abort_uploads(self, *, begun_before: datetime) -> int:
        """Parts of an unfinished multipart upload are invisible in listings, but are paid for."""
        aborted = 0
        with _translated():
            pages = self.client.get_paginator("list_multipart_uploads")
            for page in pages.paginate(Bucket=self.bucket, Prefix=self.root):
                for upload in page.get("Uploads", []):
                    if upload["Initiated"] < begun_before:
                        self.client.abort_multipart_upload(
                            Bucket=self.bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                        )
                        aborted += 1
        return aborted


class Upload:
    """Writes an object of any size while holding one part of it. Nothing shows before `finish`."""

    def __init__(
        self, storage: Storage, key: str, content_type: str, notes: Mapping[str, str] | None = None
    ) -> None:
        self._storage, self._key, self._content_type = storage, key, content_type
        self._notes = notes or {}
        self._buffer = bytearray()
        self._upload_id: str | None = None
        self._parts: list[CompletedPartTypeDef] = []

    def write(self, data: bytes | bytearray) -> None:
        self._buffer += data
        # Parts of one size, which some stores insist on.
        while len(self._buffer) >= PART_BYTES:
            self._send_part()

    def finish(self) -> None:
        if self._upload_id is None:
            self._storage.put(self._key, self._buffer, self._content_type, self._notes)
            return
        if self._buffer:
            self._send_part()
        with _translated():
            self._storage.client.complete_multipart_upload(
                Bucket=self._storage.bucket,
                Key=self._storage.root + self._key,
                UploadId=self._upload_id,
                MultipartUpload={"Parts": self._parts},
            )
        self._upload_id = None

    @property
    def has_loose_parts(self) -> bool:
        return self._upload_id is not None

    def abandon(self) -> None:
        """Harmless after `finish`. What cannot be aborted now is left to the sweep."""
        if self._upload_id is None:
            return
        upload_id, self._upload_id = self._upload_id, None
        with suppress(StorageUnavailable), _translated():
            self._storage.client.abort_multipart_upload(
                Bucket=self._storage.bucket, Key=self._storage.root + self._key, UploadId=upload_id
            )

    def __enter__(self) -> "Upload":
        return self

    def __exit__(self, *_: object) -> None:
        self.abandon()

    def _send_part(self) -> None:
        client, bucket = self._storage.client, self._storage.bucket
        key, number = self._storage.root + self._key, len(self._parts) + 1
        part, self._buffer = self._buffer, self._buffer[PART_BYTES:]
        del part[PART_BYTES:]
        with _translated():
            if self._upload_id is None:
                self._upload_id = client.create_multipart_upload(
                    Bucket=bucket, Key=key, ContentType=self._content_type, Metadata=self._notes
                )["UploadId"]
            reply = client.upload_part(
                Bucket=bucket,
                Key=key,
                UploadId=self._upload_id,
                PartNumber=number,
                Body=bytes(part),
            )
        self._parts.append({"PartNumber": number, "ETag": reply["ETag"]})
