"""Writing an object of any size, in parts if it is large."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import StorageUnavailable

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

PART_BYTES = 8 * 1024 * 1024


class Upload:
    """Holds one part at a time. Nothing shows in the bucket before `finish`."""

    def __init__(
        self, storage: Storage, key: str, content_type: str, notes: Mapping[str, str] | None = None
    ) -> None:
        self._storage, self._key, self._content_type = storage, key, content_type
        self._address, self._notes = storage.address(key), notes or {}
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
        with self._storage.writing(0):
            self._storage.client.complete_multipart_upload(
                **self._address, UploadId=self._upload_id, MultipartUpload={"Parts": self._parts}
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
        with suppress(StorageUnavailable), self._storage.calling():
            self._storage.client.abort_multipart_upload(**self._address, UploadId=upload_id)

    def __enter__(self) -> "Upload":
        return self

    def __exit__(self, *_: object) -> None:
        self.abandon()

    def _send_part(self) -> None:
        client, number = self._storage.client, len(self._parts) + 1
        part, self._buffer = self._buffer, self._buffer[PART_BYTES:]
        del part[PART_BYTES:]
        with self._storage.writing(len(part)):
            if self._upload_id is None:
                self._upload_id = client.create_multipart_upload(
                    **self._address,
                    ContentType=self._content_type,
                    Metadata=self._notes,
                    **self._storage.encryption,
                )["UploadId"]
            reply = client.upload_part(
                **self._address, UploadId=self._upload_id, PartNumber=number, Body=bytes(part)
            )
        self._parts.append({"PartNumber": number, "ETag": reply["ETag"]})
