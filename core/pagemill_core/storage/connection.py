"""Reaching S3: boto3's clients, with their time limits and what other stores than AWS's need."""

import os
import socket
import sys
from typing import TYPE_CHECKING, Any

import boto3
from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.config import Config
from botocore.exceptions import BotoCoreError

from pagemill_core.errors import SetupError
from pagemill_core.storage.errors import TIME_OUTS

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 64
CONNECT_SECONDS = 5
# The longest silence within a call. A user waits for a read; a write waits for the store's disks.
READ_SECONDS, OTHER_SECONDS = 8, 30
SMALL_BODY_BYTES = 1024 * 1024


class S3Connection:
    def __init__(self, endpoint_url: str | None, session: boto3.Session | None = None) -> None:
        try:
            # AWS's other SDKs put AWS_REGION first. boto3 knows only AWS_DEFAULT_REGION.
            region = os.environ.get("AWS_REGION", "").strip() or None
            session = session or boto3.Session(region_name=region)
            self.client = _client(session, endpoint_url, OTHER_SECONDS)
            self.reader = _client(session, endpoint_url, READ_SECONDS)
        except (BotoCoreError, ValueError) as error:
            raise SetupError(f"The S3 settings cannot be used: {error}") from None


def _client(session: boto3.Session, endpoint_url: str | None, patience: float) -> "S3Client":
    config = _config(patience, is_aws=endpoint_url is None)
    client = session.client("s3", endpoint_url=endpoint_url, config=config)
    client.meta.events.register_first("needs-retry.s3", _give_up_on_time_out)
    client.meta.events.register("before-send.s3.PutObject", _send_small_body_at_once)
    client.meta.events.register("before-parse.s3.GetObject", _skip_date)
    client.meta.events.register("after-call.s3.GetObject", _acknowledge_headers)
    return client


def _config(patience: float, *, is_aws: bool) -> Config:
    # Parameters stay validated: without a key, a call on an object would reach its bucket.
    config = Config(
        signature_version="s3v4",
        # boto3 would put its own together twice for each request.
        user_agent="pagemill",
        max_pool_connections=CONNECTIONS,
        connect_timeout=CONNECT_SECONDS,
        read_timeout=patience,
        tcp_keepalive=True,
        retries={"mode": "standard", "total_max_attempts": 3},
    )
    # Other stores may lack AWS's newer checksums, and have no DNS name for each bucket.
    for_other_stores = Config(
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        s3={"addressing_style": "path"},
    )
    return config if is_aws else config.merge(for_other_stores)


def _give_up_on_time_out(caught_exception: Exception | None, **_: object) -> None:
    """More tries would only hold the thread for minutes."""
    if isinstance(caught_exception, TIME_OUTS):
        raise caught_exception


def _send_small_body_at_once(request: AWSPreparedRequest, **_: object) -> None:
    """Asking first whether the store wants it costs a round trip."""
    headers = request.headers
    # A body that ends in a checksum, as AWS's do, has its size under another name.
    size = headers.get("X-Amz-Decoded-Content-Length") or headers["Content-Length"]
    if "Expect" in headers and int(size) <= SMALL_BODY_BYTES:
        del headers["Expect"]


def _skip_date(response_dict: dict[str, Any], **_: object) -> None:
    """No caller wants it, and to parse it costs a tenth of the call."""
    response_dict["headers"].pop("Last-Modified", None)


def _acknowledge_headers(http_response: AWSResponse, **_: object) -> None:
    """A store that leaves Nagle's algorithm on, as Garage does, holds a small body back until then.

    Linux would wait 40 ms before it acknowledged them by itself.
    """
    sock = getattr(http_response.raw.connection, "sock", None)
    if sys.platform == "linux" and isinstance(sock, socket.socket):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
