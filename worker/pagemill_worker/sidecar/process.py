"""A server's processes, which cannot outlive the process that started them."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence

import psutil

from pagemill_core.errors import SetupError

LOG_LINES_KEPT = 40
_LONGEST_LOG_LINE = 2000

# The warden leads the server's process group and reads a pipe that only its parent can write.
# However the parent ends, the pipe closes and the warden kills the group, itself included.
_WARDEN = "trap '' HUP INT TERM; read -r line; kill -s KILL 0"


class ServerProcess:
    """One run of a server. Its output goes to standard error, and the end of it is kept."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.last_output_at = time.monotonic()
        self._log: deque[bytes] = deque(maxlen=LOG_LINES_KEPT)
        self._warden = subprocess.Popen(
            ["/bin/sh", "-c", _WARDEN], stdin=subprocess.PIPE, process_group=0
        )
        try:
            self._server = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=self._warden.pid,
            )
        except OSError as error:
            self._warden.communicate()
            raise SetupError(f"{command[0]} cannot be started: {error.strerror}.") from error
        self.pid = self._server.pid
        self._relay = threading.Thread(target=self._relay_output, daemon=True)
        self._relay.start()

    def exit_status(self) -> int | None:
        """None while it runs; negative after a signal."""
        return self._server.poll()

    def end_of_log(self) -> str:
        return b"".join(self._log.copy()).decode(errors="replace").rstrip()

    def cpu_seconds(self) -> float:
        """Used so far by the server and all its descendants."""
        total = 0.0
        with contextlib.suppress(psutil.Error):
            server = psutil.Process(self.pid)
            for process in [server, *server.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    total += sum(process.cpu_times()[:4])
        return total

    def stop(self, grace_seconds: float) -> None:
        self._server.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._server.wait(grace_seconds)
        # Children that a crash left behind get a moment to free their shared memory.
        self._signal_group(signal.SIGTERM)
        self._relay.join(timeout=min(grace_seconds, 1))
        self._signal_group(signal.SIGKILL)
        self._warden.communicate()
        self._server.wait()
        # The output ends when the last child has gone, and with it its hold on the GPU.
        self._relay.join(timeout=10)

    def _signal_group(self, number: int) -> None:
        # The warden is not yet reaped, so the group's number cannot have been given away.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._warden.pid, number)

    def _relay_output(self) -> None:
        assert self._server.stdout
        with self._server.stdout as output:
            while line := output.readline(_LONGEST_LOG_LINE):
                self.last_output_at = time.monotonic()
                self._log.append(line)
                # A full disk must not stop the reading: the server would block on its next line.
                with contextlib.suppress(OSError):
                    os.write(sys.stderr.fileno(), line)
