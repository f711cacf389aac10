"""Checks of the bucket."""

import secrets
from collections.abc import Callable, Iterator

from pagemill_cli.doctor.finding import Finding, remedy_for
from pagemill_cli.doctor.ownership import check_ownership
from pagemill_cli.doctor.versioning import check_versioning
from pagemill_core.errors import SetupError
from pagemill_core.postgres.database import Database
from pagemill_core.settings import Settings
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import ObjectMissing, StorageRefused, StorageUnavailable

_S3_REFUSALS: dict[tuple[str, ...], str] = {
    ("NoSuchBucket",): "Create the bucket, or correct PAGEMILL_S3_BUCKET.",
    ("credentials",): "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this host a role.",
    ("KMS",): "Check PAGEMILL_S3_KMS_KEY_ID, and that the key is enabled.",
    ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch"): "Check AWS_ACCESS_KEY_ID and "
    "AWS_SECRET_ACCESS_KEY, and that they may put, get, list and delete under pagemill/. If the "
    "bucket's policy demands encryption, set PAGEMILL_S3_KMS_KEY_ID or PAGEMILL_S3_ENCRYPTION.",
    ("AuthorizationHeaderMalformed", "Redirect"): "Set AWS_REGION to the bucket's region.",
    ("RequestTimeTooSkewed",): "Set this host's clock.",
}


def examine_bucket(
    settings: Settings, root: str, database: Database | None = None
) -> Iterator[Finding]:
    """`database` is given if its ledger can be read."""
    try:
        storage = Storage.from_settings(settings, root)
    except SetupError as error:
        remedy = "Correct PAGEMILL_S3_ENDPOINT_URL or the AWS_* variables."
        access = Finding("bucket", "failed", error.detail, remedy)
    else:
        access = _check_access(storage)
    yield access
    if access.status == "failed":
        yield Finding("ownership", "skipped", "Needs the bucket.")
        yield Finding("versioning", "skipped", "Needs the bucket.")
        return
    if database:
        yield check_ownership(database, storage, settings.database_url)
    else:
        yield Finding("ownership", "skipped", "Needs the schema.")
    yield check_versioning(storage)


def _check_access(storage: Storage) -> Finding:
    """Tries each permission, as one that is missing would otherwise show only days later."""
    key = f"doctor-{secrets.token_hex(8)}"
    steps: dict[str, Callable[[], object]] = {
        "write to": lambda: storage.put(key, b"", "text/plain"),
        "read from": lambda: storage.get(key),
        "encrypt in": lambda: storage.is_encrypted_as_asked(key),
        "list": lambda: storage.list(key),
        "delete from": lambda: storage.delete([key]),
    }
    answers = {}
    for verb, step in steps.items():
        try:
            answers[verb] = step()
        except StorageUnavailable as outage:
            otherwise = "Start the object store, or correct PAGEMILL_S3_ENDPOINT_URL."
            remedy = remedy_for(outage.reason, _S3_REFUSALS, otherwise)
            detail = f"Cannot {verb} {storage.bucket}: {outage.reason}"
            return Finding("bucket", "failed", detail, remedy)
        except ObjectMissing:
            remedy = "Use a store in which a read sees the write before it."
            return Finding("bucket", "failed", "An object just written was not found.", remedy)
    if not answers["encrypt in"]:
        remedy = "Unset PAGEMILL_S3_ENCRYPTION and PAGEMILL_S3_KMS_KEY_ID, and encrypt its disks."
        return Finding("bucket", "failed", "The store ignores the request to encrypt.", remedy)
    try:
        _list_and_abort_an_upload(storage, key)
    except StorageUnavailable as trouble:
        detail = f"The parts of interrupted uploads cannot be removed: {trouble.reason}"
        remedy = (
            "Allow s3:ListBucketMultipartUploads and s3:AbortMultipartUpload, or give the bucket "
            "a lifecycle rule with AbortIncompleteMultipartUpload."
            if isinstance(trouble, StorageRefused)
            else "Run this again."
        )
        return Finding("bucket", "warning", detail, remedy)
    return Finding("bucket", "ok", f"{storage.bucket} can be written, read, listed and cleared.")


def _list_and_abort_an_upload(storage: Storage, key: str) -> None:
    client, bucket, key = storage.client, storage.bucket, storage.root + key
    with storage.calling():
        client.list_multipart_uploads(Bucket=bucket, Prefix=storage.root, MaxUploads=1)
        upload = client.create_multipart_upload(Bucket=bucket, Key=key, **storage.encryption)
        client.abort_multipart_upload(Bucket=bucket, Key=key, UploadId=upload["UploadId"])
