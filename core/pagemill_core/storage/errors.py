"""What an S3 store's answers mean: wait, mend something, or the object is not there."""

from collections.abc import Iterator
from contextlib import contextmanager

import urllib3
from botocore.exceptions import BotoCoreError, ClientError, ConnectTimeoutError, ReadTimeoutError

from pagemill_core.errors import Unavailable

# boto3 lets urllib3's own errors through while it reads the body of some replies.
TIME_OUTS = (ConnectTimeoutError, ReadTimeoutError, urllib3.exceptions.ReadTimeoutError)

_THROTTLING_CODES = (
    "BandwidthLimitExceeded",
    "LimitExceededException",
    "RequestLimitExceeded",
    "SlowDown",
    "TooManyRequests",
    "TooManyRequestsException",
)
# These come with a status of 4xx, yet the same call may succeed a moment later.
_PASSING_CODES = (
    # Another call on the same object.
    "ConditionalRequestConflict",
    "OperationAborted",
    "PriorRequestNotComplete",
    # Damaged or delayed on the way.
    "BadDigest",
    "IncompleteBody",
    "RequestTimeout",
    "RequestTimeTooSkewed",
    # Credentials that are about to be renewed.
    "ExpiredToken",
    "TokenRefreshRequired",
    # Answers the retry of a call that had already completed its upload.
    "NoSuchUpload",
)
_MISSING_CODES = ("NoSuchKey", "NoSuchUpload", "NotFound", "404")


class StorageUnavailable(Unavailable):
    explanation = "Object storage is not answering. Try again shortly."

    def __init__(self, reason: str) -> None:
        super().__init__(self.explanation, reason)


class StorageRefused(StorageUnavailable):
    """The store answered no. For our own bucket that too is an outage, until someone mends it."""


class StorageSilent(StorageUnavailable):
    """A call ran into its time limit."""


class DiskFull(StorageUnavailable):
    explanation = "The service's disk is nearly full. Its operator must make room."


class NotOwner(StorageUnavailable):
    explanation = (
        "This service's database does not own its bucket, so nothing can be stored or removed. "
        "Its operator should run `pagemill doctor`."
    )


class ObjectMissing(Exception):
    """Its message, if it has one, is for the user."""


@contextmanager
def translated(*, may_be_missing: bool = False) -> Iterator[None]:
    """Only a call that names something which should exist may find it missing."""
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if may_be_missing and code in _MISSING_CODES:
            raise ObjectMissing from None
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        is_passing = (
            (status >= 500 and status != 501)
            or status == 408
            or code in _PASSING_CODES
            or is_throttling(error)
        )
        raise (StorageUnavailable if is_passing else StorageRefused)(code) from error
    except TIME_OUTS as error:
        raise StorageSilent(str(error)) from error
    except (BotoCoreError, urllib3.exceptions.HTTPError) as error:
        raise StorageUnavailable(str(error)) from error


def is_throttling(error: ClientError) -> bool:
    code = error.response.get("Error", {}).get("Code", "")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    # KMS's arrive under several names.
    return status == 429 or code in _THROTTLING_CODES or "Throttl" in code
