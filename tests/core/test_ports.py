import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from pagemill_core import ports
from pagemill_core.errors import SetupError

# Chooses among the first few quiet ports, where chance alone would repeat one, and stays alive.
CHOOSER = """
import sys
from pagemill_core import ports
ports.QUIET_PORTS = ports.QUIET_PORTS[:150]
print(*(ports.free_port() for _ in range(30)), flush=True)
sys.stdin.read()
"""


def test_no_port_is_chosen_twice_by_processes_whose_servers_have_yet_to_bind():
    command, pipe = [sys.executable, "-c", CHOOSER], subprocess.PIPE
    with ExitStack() as alive:
        choosers = [
            alive.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
            for _ in range(3)
        ]
        chosen = [port for chooser in choosers for port in chooser.stdout.readline().split()]

    assert len(set(chosen)) == 90


def test_a_server_can_listen_on_the_chosen_port():
    port = ports.free_port()
    assert ports.is_free(port)
    with socket.create_server((ports.LOOPBACK, port)):
        assert not ports.is_free(port)


def test_a_port_in_use_is_never_chosen(monkeypatch):
    with socket.create_server((ports.LOOPBACK, 0)) as stranger:
        monkeypatch.setattr(ports, "QUIET_PORTS", [stranger.getsockname()[1]])
        with pytest.raises(SetupError, match="No port"):
            ports.free_port()
