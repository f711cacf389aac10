"""Checks of the bucket."""

import secrets
from collections.abc import Callable

from pagemill.doctor.finding import Finding, remedy_for
from pagemill_core.errors import SetupError
from pagemill_core.s3_connection import S3Connection
from pagemill_core.settings import Settings
from pagemill_core.storage import ObjectMissing, Storage, StorageUnavailable

_S3_REFUSALS: dict[tuple[str, ...], str] = {
    ("NoSuchBucket",): "Create the bucket, or correct PAGEMILL_S3_BUCKET.",
    ("credentials",): "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this host a role.",
    ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch"): "Check AWS_ACCESS_KEY_ID and "
    "AWS_SECRET_ACCESS_KEY, and that they may put, get, list and delete under pagemill/.",
    ("AuthorizationHeaderMalformed", "Redirect"): "Set AWS_DEFAULT_REGION to the bucket's region.",
    ("RequestTimeTooSkewed",): "Set this host's clock.",
}


def check_bucket(settings: Settings, root: str) -> Finding:
    """Tries each permission, as one that is missing would otherwise show only days later."""
    try:
        storage = Storage(S3Connection(settings.s3_endpoint_url), settings.s3_bucket, root)
    except SetupError as error:
        remedy = "Correct PAGEMILL_S3_ENDPOINT_URL or the AWS_* variables."
        return Finding("bucket", "failed", error.detail, remedy)
    key = f"doctor-{secrets.token_hex(8)}"
    steps: dict[str, Callable[[], object]] = {
        "write to": lambda: storage.put(key, b"", "text/plain"),
        "read from": lambda: storage.get(key),
        "list": lambda: storage.list(key),
        "delete from": lambda: storage.delete([key]),
    }
    for verb, step in steps.items():
        try:
            step()
        except StorageUnavailable as outage:
            otherwise = "Start the object store, or correct PAGEMILL_S3_ENDPOINT_URL."
            remedy = remedy_for(outage.reason, _S3_REFUSALS, otherwise)
            detail = f"Cannot {verb} {storage.bucket}: {outage.reason}"
            return Finding("bucket", "failed", detail, remedy)
        except ObjectMissing:
            remedy = "Use a store in which a read sees the write before it."
            return Finding("bucket", "failed", "An object just written was not found.", remedy)
    return Finding("bucket", "ok", f"{storage.bucket} can be written, read, listed and cleared.")
