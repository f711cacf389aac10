"""Real Postgres, Redis and S3 for tests, started by the local stack's own classes."""

import functools
import sys
from contextlib import contextmanager
from pathlib import Path

from pagemill_cli.stack.child import stop_together
from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.programs import install_programs
from pagemill_cli.stack.servers import Servers


def programs():
    return install_programs(say=functools.partial(print, file=sys.stderr))


def program(name):
    """The path of a program that comes with the servers, such as `pg_dump` or `redis-cli`."""
    return programs() / name


class RunningServers(Servers):
    """`postgres`, `redis` and `s3` each have `pid`, `start()`, `stop()` and `kill()`."""

    program = staticmethod(program)

    def create_bucket(self, name):
        self.s3.create_bucket(name)


@contextmanager
def running_servers(directory: Path):
    claimed = DataDirectory.claim(directory)
    assert claimed, f"{directory} is in use"
    with claimed:
        servers = RunningServers(claimed, programs())
        try:
            servers.start()
            yield servers
        finally:
            stop_together(servers.children)
