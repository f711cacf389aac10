"""Reaching S3: a boto3 client, and a shortcut for the two calls that every page makes."""

import os
import socket
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

import boto3
import botocore.session
import urllib3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from botocore.httpsession import get_cert_path
from botocore.utils import get_environ_proxies
from urllib3.exceptions import HTTPError

from pagemill_core.errors import SetupError
from pagemill_core.storage.errors import is_time_out

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 64
CONNECT_SECONDS = 5
# The longest silence within a call. A user waits for a read; a write waits for the store's disks.
READ_SECONDS, OTHER_SECONDS = 8, 30

_SOCKET_OPTIONS: Any = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
]


@dataclass(frozen=True, slots=True)
class Encryption:
    """The server-side encryption that each write asks for. By default, the bucket's own."""

    method: str | None = None
    kms_key_id: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return self._named("ServerSideEncryption", "SSEKMSKeyId")

    @property
    def headers(self) -> dict[str, str]:
        name = "x-amz-server-side-encryption"
        return self._named(name, f"{name}-aws-kms-key-id")

    def _named(self, for_method: str, for_key: str) -> dict[str, str]:
        values = {
            for_method: self.method or (self.kms_key_id and "aws:kms"),
            for_key: self.kms_key_id,
        }
        return {name: value for name, value in values.items() if value}


class S3Connection:
    def __init__(self, endpoint_url: str | None, session: boto3.Session | None = None) -> None:
        try:
            # AWS's other SDKs put AWS_REGION first. boto3 knows only AWS_DEFAULT_REGION.
            region = os.environ.get("AWS_REGION", "").strip() or None
            self._session = session or boto3.Session(region_name=region)
            self.client = _client(self._session, endpoint_url, OTHER_SECONDS)
            self.reader = _client(self._session, endpoint_url, READ_SECONDS)
        except (BotoCoreError, ValueError) as error:
            raise SetupError(f"The S3 settings cannot be used: {error}") from None
        self._url = self.client.meta.endpoint_url.rstrip("/")
        # Behind a proxy, every call goes through the client.
        self._pool = None if get_environ_proxies(self._url) else _connection_pool(self._url)

    def shortcut(
        self,
        method: str,
        bucket: str,
        key: str,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
    ) -> bytes | None:
        """A plain GET or PUT, signed by botocore, for a fraction of the client's CPU time.

        Returns the reply's body, or None for anything but a whole success. The caller then repeats
        the call through the client, which has the retries, the redirects and the meaning of errors.
        """
        if self._pool is None or (credentials := self._session.get_credentials()) is None:
            return None
        url = f"{self._url}/{bucket}/{quote(key)}"
        request = AWSRequest(method, url, headers, body)
        patience = READ_SECONDS if method == "GET" else OTHER_SECONDS
        try:
            frozen: Any = credentials.get_frozen_credentials()
            S3SigV4Auth(frozen, "s3", self.client.meta.region_name).add_auth(request)
            reply = self._pool.urlopen(
                method,
                urlsplit(url).path,
                body or None,
                dict(request.headers.items()),
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=patience),
                redirect=False,
                preload_content=False,
                decode_content=False,
            )
            _acknowledge_headers(reply)
            content = reply.read(decode_content=False)
        except (BotoCoreError, HTTPError, OSError) as error:
            _give_up_on_time_out(error)
            return None
        return content if reply.status == 200 else None


def _connection_pool(url: str) -> urllib3.HTTPConnectionPool:
    own_authorities = botocore.session.Session().get_config_variable("ca_bundle")
    return urllib3.PoolManager(
        ca_certs=own_authorities or get_cert_path(True),
        retries=False,
        maxsize=CONNECTIONS,
        socket_options=_SOCKET_OPTIONS,
    ).connection_from_url(url)


def _acknowledge_headers(reply: urllib3.BaseHTTPResponse) -> None:
    """A store that leaves Nagle's algorithm on, as Garage does, holds a small body back until then.

    Linux would wait 40 ms before it acknowledged them by itself.
    """
    if sys.platform == "linux" and (sock := getattr(reply.connection, "sock", None)):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _give_up_on_time_out(caught_exception: Exception | None, **_: object) -> None:
    """More tries would only hold the thread for minutes."""
    if caught_exception and is_time_out(caught_exception):
        raise caught_exception


def _client(session: boto3.Session, endpoint_url: str | None, patience: float) -> "S3Client":
    config = _config(patience, is_aws=endpoint_url is None)
    client = session.client("s3", endpoint_url=endpoint_url, config=config)
    client.meta.events.register_first("needs-retry.s3", _give_up_on_time_out)
    return client


def _config(patience: float, *, is_aws: bool) -> Config:
    config = Config(
        signature_version="s3v4",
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
