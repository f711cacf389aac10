"""What AWS, GCS and MinIO answer where Garage does not."""

import os
import secrets
import socket
import sys
from datetime import UTC, datetime, timedelta
from unittest import mock

import boto3
import pytest
from botocore.retries.standard import ExponentialBackoff

from pagemill_core.settings import Settings
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import read_checked
from pagemill_core.storage.connection import SMALL_BODY_BYTES, S3Connection
from pagemill_core.storage.errors import StorageRefused, StorageUnavailable
from pagemill_core.storage.upload import PART_BYTES, Upload
from tests.support.s3_front import S3Front, error

TOMORROW = datetime.now(UTC) + timedelta(days=1)
KMS_KEY = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd"


@pytest.fixture(autouse=True)
def no_pause_between_attempts(monkeypatch):
    monkeypatch.setattr(ExponentialBackoff, "delay_amount", lambda *_: 0)


@pytest.fixture(scope="module")
def shared_front(servers):
    with S3Front(servers.s3.url) as front:
        yield front


@pytest.fixture
def front(shared_front):
    shared_front.mend()
    shared_front.calls.clear()
    return shared_front


@pytest.fixture(scope="module")
def connection(servers, shared_front):
    session = boto3.Session(servers.s3.access_key, servers.s3.secret_key, region_name="us-east-1")
    return S3Connection(shared_front.url, session)


@pytest.fixture
def storage(connection, front):
    return Storage(connection, "pagemill", f"pagemill/{secrets.token_hex(4)}/")


@pytest.fixture
def configured(servers, front):
    """Makes a Storage as a process with these further variables would."""

    def configured(**variables):
        own = {"PAGEMILL_S3_ENDPOINT_URL": front.url, "AWS_CONFIG_FILE": os.devnull}
        environment = {k: v for k, v in (servers.env | own | variables).items() if v is not None}
        with mock.patch.dict(os.environ, environment, clear=True):
            return Storage.from_settings(Settings(), f"pagemill/{secrets.token_hex(4)}/")

    return configured


def keys_in(storage):
    return [key for key, _ in storage.list("")]


@pytest.mark.parametrize("missing", [error(404, "NoSuchKey"), error(404, None)])
@pytest.mark.parametrize(
    "in_bulk",
    [
        error(501, "NotImplemented"),
        error(400, "MissingContentMD5"),
        error(405, "MethodNotAllowed"),
        error(404, None),
        (200, "<DeleteResult><Error><Key>b</Key><Code>NoSuchKey</Code></Error></DeleteResult>"),
    ],
)
def test_keys_are_deleted_though_one_is_missing_and_the_store_deletes_none_in_bulk(
    storage, front, missing, in_bulk
):
    def answer(call):
        if "delete" in call.query:
            return in_bulk
        return missing if call.method == "DELETE" and call.path.endswith("/b") else None

    storage.put("a", b"a", "text/plain")
    storage.put("c", b"c", "text/plain")
    front.answer = answer

    storage.delete(["a", "b", "c"])

    assert keys_in(storage) == []


CALLS = {
    "put": lambda storage: storage.put("a", b"", "text/plain"),
    "open": lambda storage: storage.open("a"),
    "notes": lambda storage: storage.notes("a"),
    "list": lambda storage: storage.list(""),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("status", "code", "is_for_good"),
    [
        (400, "ThrottlingException", False),
        (400, "KMS.ThrottlingException", False),
        (400, "SlowDown", False),
        (400, "RequestLimitExceeded", False),
        (400, "IncompleteBody", False),
        (400, "TokenRefreshRequired", False),
        (409, "OperationAborted", False),
        (409, "ConditionalRequestConflict", False),
        (400, "InvalidBucketName", True),
        (403, "AccessDenied", True),
        (501, "NotImplemented", True),
    ],
)
def test_only_a_lasting_no_is_a_refusal(storage, front, call, status, code, is_for_good):
    front.answer = lambda _: error(status, code)

    with pytest.raises(StorageUnavailable) as trouble:
        CALLS[call](storage)

    assert isinstance(trouble.value, StorageRefused) == is_for_good


@pytest.mark.parametrize("call", ["put", "list"])
def test_a_404_for_what_names_no_existing_object_is_a_refusal(storage, front, call):
    front.answer = lambda _: error(404, None)
    with pytest.raises(StorageRefused):
        CALLS[call](storage)


def listing_of_uploads(*keys):
    begun = "<Initiated>2020-01-01T00:00:00Z</Initiated>"
    uploads = "".join(f"<Upload><Key>{k}</Key><UploadId>1</UploadId>{begun}</Upload>" for k in keys)
    return 200, f"<ListMultipartUploadsResult>{uploads}</ListMultipartUploadsResult>"


def test_uploads_of_others_are_not_aborted_when_the_listing_ignores_the_prefix(storage, front):
    listing = listing_of_uploads("another/a", f"{storage.root}a", "z")
    front.answer = lambda call: listing if call.method == "GET" else (204, "")

    assert storage.abort_uploads(begun_before=TOMORROW) == 1
    assert [c.path for c in front.calls if c.method == "DELETE"] == [f"/pagemill/{storage.root}a"]


def test_an_upload_that_has_just_ended_does_not_stop_the_aborting(storage, front):
    listing = listing_of_uploads(f"{storage.root}a", f"{storage.root}b")
    front.answer = lambda call: listing if call.method == "GET" else error(404, "NoSuchUpload")

    storage.abort_uploads(begun_before=TOMORROW)

    assert [call.path[-1] for call in front.calls if call.method == "DELETE"] == ["a", "b"]


def regions_signed_for(front):
    return [call.headers["authorization"].split("/")[2] for call in front.calls]


@pytest.mark.parametrize("default_region", [None, "eu-west-3"])
def test_aws_region_is_signed_for_and_wins(configured, front, default_region):
    storage = configured(AWS_REGION="eu-north-1", AWS_DEFAULT_REGION=default_region)
    front.answer = lambda _: (200, "")

    storage.put("by the writing client", b"", "text/plain")
    storage.notes("by the reading client")

    assert regions_signed_for(front) == ["eu-north-1"] * 2


def test_a_bucket_in_another_region_is_looked_for_once(configured, front):
    storage = configured(AWS_REGION="eu-north-1")
    storage.put("first", b"a", "text/plain")
    storage.get("first")
    assert regions_signed_for(front) == ["eu-north-1", "us-east-1"] * 2
    front.calls.clear()

    storage.put("second", b"b", "text/plain")

    assert storage.get("second") == b"b"
    assert regions_signed_for(front) == ["us-east-1"] * 2


@pytest.mark.parametrize("size", [0, SMALL_BODY_BYTES, SMALL_BODY_BYTES + 1])
@pytest.mark.parametrize("is_aws", [False, True])
def test_only_a_large_body_waits_for_the_stores_consent(is_aws, size):
    class Stopped(BaseException):
        pass

    def stop_before_sending(request, **_):
        raise Stopped(request.headers)

    session = boto3.Session("key", "secret", region_name="us-east-1")
    with mock.patch.dict(os.environ, AWS_ENDPOINT_URL="https://127.0.0.1:1"):
        s3 = S3Connection(None if is_aws else "https://127.0.0.1:1", session)
    s3.client.meta.events.register_last("before-send.s3.PutObject", stop_before_sending)

    with pytest.raises(Stopped) as stopped:
        Storage(s3, "bucket").put("a", bytes(size), "text/plain")

    assert ("Expect" in stopped.value.args[0]) == (size > SMALL_BODY_BYTES)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the option")
def test_headers_are_acknowledged_at_once_so_that_garage_sends_the_body(servers, configured):
    storage = configured(PAGEMILL_S3_ENDPOINT_URL=servers.s3.url)
    storage.put("a", b"a", "text/plain")

    with mock.patch.object(socket.socket, "setsockopt") as set_option:
        assert storage.get("a") == b"a"

    set_option.assert_called_with(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def write_in_every_way(storage):
    storage.put("plain", b"a", "text/plain")
    storage.put("noted", b"a", "text/plain", {"note": "a"})
    with Upload(storage, "in-parts", "text/plain") as upload:
        upload.write(bytes(PART_BYTES + 1))
        upload.finish()


def encryption_asked(front):
    prefix = "x-amz-server-side-encryption"
    return [
        (call.headers.get(prefix), call.headers.get(f"{prefix}-aws-kms-key-id"))
        for call in front.calls
        # Parts are encrypted as their upload's first call says, and must not repeat it.
        if "uploadId" not in call.query or prefix in call.headers
    ]


@pytest.mark.parametrize(
    ("variables", "asked"),
    [
        ({"PAGEMILL_S3_KMS_KEY_ID": KMS_KEY}, ("aws:kms", KMS_KEY)),
        ({"PAGEMILL_S3_ENCRYPTION": "aws:kms"}, ("aws:kms", None)),
        ({"PAGEMILL_S3_ENCRYPTION": " aes256"}, ("AES256", None)),
        ({}, (None, None)),
    ],
)
def test_every_write_asks_for_the_encryption_that_is_set(configured, front, variables, asked):
    write_in_every_way(configured(**variables))
    assert encryption_asked(front) == [asked] * 3


def test_our_key_is_used_throughout_our_bucket_and_in_no_other(configured, front, tenants_bucket):
    storage = configured(PAGEMILL_S3_KMS_KEY_ID=KMS_KEY)

    storage.in_bucket("pagemill").put("outputs/a.md", b"a", "text/plain")
    storage.in_bucket(tenants_bucket).put("outputs/a.md", b"a", "text/plain")

    assert encryption_asked(front) == [("aws:kms", KMS_KEY), (None, None)]
    # Other tests share the bucket, and expect nothing in it outside pagemill/.
    storage.in_bucket("pagemill").delete(["outputs/a.md"])


@pytest.mark.parametrize("code", ["SlowDown", "RequestLimitExceeded", "KMS.ThrottlingException"])
def test_throttling_of_one_object_is_no_loss(storage, front, code):
    storage.put("page", b"text", "text/plain")
    front.answer = lambda call: error(503, code) if call.path.endswith("/page") else None

    with pytest.raises(StorageUnavailable):
        read_checked(storage, "page", bytes)
