"""Writing an object of any size, in parts if it is large."""

import io
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import StorageUnavailable

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

PART_BYTES = 5 * 1024 * 1024
"""The least that S3 takes."""
PARTS_AT_ONCE = 2


class Upload:
    """Fills one part while those before are sent. Nothing shows in the bucket before `finish`."""

    def __init__(
        self, storage: Storage, key: str, content_type: str, notes: Mapping[str, str] | None = None
    ) -> None:
        self._storage, self._key, self._content_type = storage, key, content_type
        self._address, self._notes = storage.address(key), notes or {}
        # They take turns, since fresh memory costs more than the copying.
        self._filling, self._sending = io.BytesIO(), deque[io.BytesIO]()
        self._sender = ThreadPoolExecutor(PARTS_AT_ONCE, "upload")
        self._upload_id: str | None = None
        self._parts: list[Future[CompletedPartTypeDef]] = []

    def write(self, data: bytes | bytearray) -> None:
        """May raise for an earlier part that failed, as `finish` does."""
        rest = memoryview(data)
        while rest:
            # Parts of one size, which some stores insist on.
            rest = rest[self._filling.write(rest[: PART_BYTES - self._filling.tell()]) :]
            if self._filling.tell() == PART_BYTES:
                self._begin_part()

    def finish(self) -> None:
        if self._upload_id is None:
            self._storage.put(self._key, self._filling.getvalue(), self._content_type, self._notes)
            return
        if self._filling.tell():
            self._begin_part()
        self._sender.shutdown()
        parts = [part.result() for part in self._parts]
        with self._storage.writing(0):
            self._storage.client.complete_multipart_upload(
                **self._address, UploadId=self._upload_id, MultipartUpload={"Parts": parts}
            )
        self._upload_id = None

    @property
    def has_loose_parts(self) -> bool:
        return self._upload_id is not None

    def abandon(self) -> None:
        """Harmless after `finish`. What cannot be aborted now is left to the sweep."""
        if self._upload_id is None:
            return
        # A part that is on its way may outlive the abort.
        self._sender.shutdown()
        upload_id, self._upload_id = self._upload_id, None
        with suppress(StorageUnavailable), self._storage.calling():
            self._storage.client.abort_multipart_upload(**self._address, UploadId=upload_id)

    def __enter__(self) -> "Upload":
        return self

    def __exit__(self, *_: object) -> None:
        self.abandon()

    def _begin_part(self) -> None:
        if self._upload_id is None:
            with self._storage.writing(0):
                self._upload_id = self._storage.client.create_multipart_upload(
                    **self._address,
                    ContentType=self._content_type,
                    Metadata=self._notes,
                    **self._storage.encryption,
                )["UploadId"]
        full, self._filling = self._filling, self._free_buffer()
        self._sending.append(full)
        number = len(self._parts) + 1
        self._parts.append(self._sender.submit(self._send, self._upload_id, number, full))

    def _free_buffer(self) -> io.BytesIO:
        if len(self._sending) < PARTS_AT_ONCE:
            return io.BytesIO()
        self._parts[-PARTS_AT_ONCE].result()
        buffer = self._sending.popleft()
        buffer.seek(0)
        return buffer

    def _send(self, upload_id: str, number: int, part: io.BytesIO) -> "CompletedPartTypeDef":
        size = part.truncate()
        part.seek(0)
        with self._storage.writing(size):
            reply = self._storage.client.upload_part(
                **self._address, UploadId=upload_id, PartNumber=number, Body=part
            )
        return {"PartNumber": number, "ETag": reply["ETag"]}
