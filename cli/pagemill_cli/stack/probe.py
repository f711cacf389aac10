"""Asks a server of the stack whether it is up."""

import contextlib
import http.client

from pagemill_core.ports import LOOPBACK


def http_status(port: int, path: str) -> int | None:
    """None when nothing answers. Unlike higher-level clients, this never goes through a proxy."""
    with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None
