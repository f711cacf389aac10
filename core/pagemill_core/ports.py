"""Ports for servers that bind late, after minutes of loading, and again at each restart."""

import random
import socket
from collections.abc import Collection

from pagemill_core.errors import SetupError

LOOPBACK = "127.0.0.1"
# Below the ports that the system hands to outgoing connections, which could take ours meanwhile.
QUIET_PORTS = range(15_000, 30_000)

_reservations: list[socket.socket] = []


def why_unavailable(host: str, port: int) -> OSError | None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            return error
    return None


def is_free(port: int) -> bool:
    return why_unavailable(LOOPBACK, port) is None


def free_port(other_than: Collection[int] = ()) -> int:
    """A loopback port that no other call, in any process, returns while this process lives."""
    for port in random.SystemRandom().sample(QUIET_PORTS, len(QUIET_PORTS)):
        if port not in other_than and is_free(port) and _reserve(port):
            return port
    raise SetupError(
        f"No port from {QUIET_PORTS[0]} to {QUIET_PORTS[-1]} is free on {LOOPBACK}. "
        "Check that the loopback interface is up."
    )


def _reserve(port: int) -> bool:
    """The UDP port of the same number is a lock that leaves the TCP port to the server."""
    lock = socket.socket(type=socket.SOCK_DGRAM)
    try:
        lock.bind((LOOPBACK, port))
    except OSError:
        lock.close()
        return False
    _reservations.append(lock)
    return True
