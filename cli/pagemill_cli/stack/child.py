"""One process of the stack, which can be stopped and started again."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pagemill_cli.stack.directory import DataDirectory
from pagemill_core.errors import SetupError

KEEPER = Path(__file__).with_name("keeper.py")
READY_TIMEOUT_SECONDS = 300
LOG_TAIL_LINES = 15


class Child:
    """Runs a command under a keeper (keeper.py), which ends it when this process ends."""

    stop_signal = signal.SIGTERM
    stop_seconds: float = 30

    def __init__(
        self,
        name: str,
        directory: DataDirectory,
        command: Sequence[str | Path],
        *,
        environment: Mapping[str, str],
        cwd: Path | None = None,
        input: str = "",
        identity: Mapping[str, Any] | None = None,
    ) -> None:
        """`identity` holds the arguments of `subprocess.Popen` that choose another user."""
        self.name = name
        self.directory = directory
        self.log = directory.logs / f"{name}.log"
        self.pid: int | None = None
        self._pid_file = directory.run / f"{name}.pid"
        self._keeper: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._orders = {
            "command": [str(word) for word in command],
            "environment": dict(environment),
            "cwd": cwd and str(cwd),
            "input": input,
            "identity": identity or {},
            "log": str(self.log),
            "stop_signal": self.stop_signal,
        }

    def is_ready(self) -> bool:
        return True

    def spawn(self) -> None:
        self.kill()
        self._log_start = self.log.stat().st_size if self.log.exists() else 0
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", KEEPER, self.name],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # The directory stays locked until the last process that uses it is gone.
            pass_fds=[self.directory.lock_descriptor],
            # Ctrl-C reaches only the owner, which stops its children in order.
            start_new_session=True,
        )
        self._tell(json.dumps(self._orders).encode() + b"\n")
        assert self._keeper.stdout
        if not (answer := self._keeper.stdout.readline()):
            raise self.failure("could not be started")
        self.pid = int(answer)
        draft = self._pid_file.with_suffix(".new")
        draft.write_bytes(answer)
        draft.replace(self._pid_file)

    def start(self) -> None:
        """Returns when a new process is ready. One that still runs is stopped first."""
        self.stop()
        self.spawn()
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + READY_TIMEOUT_SECONDS
        while not self.is_ready():
            if self.exit_status() is not None:
                raise self.failure("ended while starting")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {READY_TIMEOUT_SECONDS} seconds")
            time.sleep(0.02)

    def run_to_end(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        try:
            self.spawn()
            meanwhile()
            assert self._keeper
            if self._keeper.wait() != 0:
                raise self.failure("failed")
        finally:
            self.kill()

    def exit_status(self) -> int | None:
        """As a shell gives it: 128 + N after signal N. None unless it has ended by itself."""
        return self._keeper.poll() if self._keeper else None

    def ask_to_stop(self) -> None:
        self._tell(bytes([self.stop_signal, signal.SIGCONT]))

    def wait_until_stopped(self) -> None:
        if self._keeper:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._keeper.wait(self.stop_seconds)
        self.kill()

    def stop(self) -> None:
        self.ask_to_stop()
        self.wait_until_stopped()

    def kill(self) -> None:
        """Returns when the process and all that it started are gone."""
        if self._keeper:
            self._tell(bytes([signal.SIGKILL]))
            self._keeper.communicate()
            self._keeper = self.pid = None
            self._pid_file.unlink(missing_ok=True)

    def failure(self, what_happened: str) -> SetupError:
        output = self.log.read_bytes() if self.log.exists() else b""
        # An earlier run's output would mislead. After a rotation there is none left.
        latest = output[self._log_start :] if len(output) >= self._log_start else output
        tail = latest.decode(errors="replace").splitlines()[-LOG_TAIL_LINES:]
        if not tail:
            return SetupError(f"{self.name} {what_happened}, and wrote nothing to {self.log}.")
        return SetupError("\n  ".join([f"{self.name} {what_happened}. {self.log} ends:", *tail]))

    def _tell(self, message: bytes) -> None:
        if self._keeper and self._keeper.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._keeper.stdin.write(message)


def stop_together(children: Sequence[Child]) -> None:
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.wait_until_stopped()
