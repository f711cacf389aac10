"""Reaching S3: a boto3 client, and a shortcut for the two calls that every page makes."""

import socket
import sys
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import boto3
import botocore.session
import urllib3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ConnectTimeoutError, ReadTimeoutError
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies

from pagemill_core.errors import SetupError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 64
CONNECT_SECONDS, READ_SECONDS = 5, 30

_SOCKET_OPTIONS: Any = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
]


class S3Connection:
    def __init__(self, endpoint_url: str | None, session: boto3.Session | None = None) -> None:
        try:
            self._session = session or boto3.Session()
            self.client: S3Client = self._session.client(
                "s3", endpoint_url=endpoint_url, config=_config(is_aws=endpoint_url is None)
            )
        except (BotoCoreError, ValueError) as error:
            raise SetupError(f"The S3 settings cannot be used: {error}") from None
        self._url = self.client.meta.endpoint_url.rstrip("/")
        self._http = URLLib3Session(
            verify=botocore.session.Session().get_config_variable("ca_bundle") or True,
            proxies=get_environ_proxies(self._url),
            timeout=(CONNECT_SECONDS, READ_SECONDS),  # type: ignore[arg-type]
            max_pool_connections=CONNECTIONS,
            socket_options=_SOCKET_OPTIONS,
        )

    def shortcut(
        self, method: str, bucket: str, key: str, body: bytes = b"", content_type: str | None = None
    ) -> bytes | None:
        """A plain GET or PUT, signed by botocore, for a fraction of the client's CPU time.

        Returns the reply's body, or None for anything but a success. The caller then repeats the
        call through the client, which has the retries, the redirects and the meaning of errors.
        """
        if (credentials := self._session.get_credentials()) is None:
            return None
        headers = {"Content-Type": content_type} if content_type else {}
        request = AWSRequest(
            method, f"{self._url}/{bucket}/{quote(key)}", headers, body, stream_output=True
        )
        try:
            frozen: Any = credentials.get_frozen_credentials()
            S3SigV4Auth(frozen, "s3", self.client.meta.region_name).add_auth(request)
            reply = self._http.send(request.prepare())
            _acknowledge_headers(reply.raw)
            content = reply.content
        except (ConnectTimeoutError, ReadTimeoutError):
            raise  # Three more tries would only hold the thread for minutes.
        except (BotoCoreError, urllib3.exceptions.HTTPError, OSError):
            return None
        return content if reply.status_code == 200 else None


def _acknowledge_headers(reply: urllib3.HTTPResponse) -> None:
    """A store that leaves Nagle's algorithm on, as Garage does, holds a small body back until then.

    Linux would wait 40 ms before it acknowledged them by itself.
    """
    if sys.platform == "linux" and reply.connection and reply.connection.sock:
        reply.connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _config(*, is_aws: bool) -> Config:
    config = Config(
        signature_version="s3v4",
        max_pool_connections=CONNECTIONS,
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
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
