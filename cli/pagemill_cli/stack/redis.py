"""The local stack's Redis. It keeps nothing on disk: the ledger can restore every message."""

import socket
from pathlib import Path

from pagemill_cli.stack.child import Child
from pagemill_cli.stack.directory import DataDirectory
from pagemill_core.ports import LOOPBACK


class Redis(Child):
    def __init__(self, directory: DataDirectory, programs: Path) -> None:
        self._port = directory.port("redis")
        password = directory.secret("redis")
        self.url = f"redis://:{password}@{LOOPBACK}:{self._port}/0"
        super().__init__(
            "redis",
            directory,
            # On standard input, since any user can read a command line.
            [programs / "redis-server", "-"],
            input=f'bind {LOOPBACK}\nport {self._port}\nrequirepass {password}\nsave ""\n',
            environment={"LC_ALL": "C"},
            cwd=directory.run,
        )

    def is_ready(self) -> bool:
        try:
            with socket.create_connection((LOOPBACK, self._port), timeout=1) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith(b"-NOAUTH")
        except OSError:
            return False
