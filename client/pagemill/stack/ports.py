"""Ports on the loopback interface."""

import contextlib
import http.client
import random
import socket
from collections.abc import Collection

LOOPBACK = "127.0.0.1"
# Below the range that systems give to outgoing connections, one of which could otherwise take a
# server's port while the server restarts.
CANDIDATES = range(15000, 30000)


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port(reserved: Collection[int] = ()) -> int:
    candidates = random.SystemRandom().sample(CANDIDATES, 1000)
    return next(port for port in candidates if port not in reserved and is_free(port))


def http_status(port: int, path: str) -> int | None:
    """None when nothing answers. Unlike higher-level clients, this never goes through a proxy."""
    with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None
