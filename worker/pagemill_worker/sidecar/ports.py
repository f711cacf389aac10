"""Ports for servers that bind late, after minutes of loading, and again at each restart."""

import random
import socket

from pagemill_core.errors import SetupError

# Below the ports that the system hands to outgoing connections, which could take ours meanwhile.
_QUIET_PORTS = range(20_000, 32_768)


def why_unavailable(host: str, port: int) -> OSError | None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            return error
    return None


def free_port(host: str) -> int:
    for port in random.SystemRandom().sample(_QUIET_PORTS, 100):
        if why_unavailable(host, port) is None:
            return port
    raise SetupError(f"No port is free on {host} for the model server.")
