"""`s3://` addresses that tenants give, for sources and outputs."""

import re
from dataclasses import dataclass

from pagemill_core.errors import UrlNotAllowed
from pagemill_core.storage.file_names import relative_name

OWN_PREFIX = "pagemill/"
"""In the service's bucket, everything below this is the service's own."""

LONGEST_KEY_BYTES = 1024
# `.figures/` and a figure's own name.
_LONGEST_ENDING_BYTES = 40

_URL = re.compile(r"[sS]3://([a-z0-9][a-z0-9._-]{1,253}[a-z0-9])(?:/([^\x00-\x1f\x7f]*))?")


@dataclass(frozen=True, slots=True)
class S3Url:
    bucket: str
    key: str

    @classmethod
    def parse(cls, url: str) -> "S3Url":
        match = _URL.fullmatch(url)
        if not match:
            raise UrlNotAllowed("An S3 address has the form s3://bucket/key.")
        key = match[2] or ""
        # Some stores and proxies resolve these, which would lead out of a granted prefix.
        if key and {"", ".", ".."} & set(re.split(r"[/\\]", key.removesuffix("/"))):
            raise UrlNotAllowed("An S3 key may not hold an empty, `.` or `..` segment.")
        if len(key.encode()) > LONGEST_KEY_BYTES:
            raise UrlNotAllowed(f"An S3 key may be at most {LONGEST_KEY_BYTES} bytes long.")
        return cls(match[1], key)

    def as_folder(self) -> "S3Url":
        """With a closing slash, so that `acme` does not also stand for `acme-rival`."""
        return S3Url(self.bucket, self.key.removesuffix("/") + "/" if self.key else "")

    def child(self, name: str) -> "S3Url":
        """A key below this folder for any file name, however it was meant."""
        return S3Url(self.bucket, self.as_folder().key + relative_name(name))

    def output_stem(self, name: str) -> "S3Url":
        """Where the results of the file `name` go, but for their endings."""
        stem = self.child(name)
        if len(stem.key.encode()) > LONGEST_KEY_BYTES - _LONGEST_ENDING_BYTES:
            raise UrlNotAllowed("With the file's name, the output is too long for an S3 key.")
        return stem

    def is_reserved_in(self, own_bucket: str) -> bool:
        return self.bucket == own_bucket.lower() and self.key.startswith(OWN_PREFIX)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"
