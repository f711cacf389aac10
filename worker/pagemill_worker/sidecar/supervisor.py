"""Keeps one model server running."""

import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from pagemill_core.errors import SetupError
from pagemill_core.logs import configure_logs
from pagemill_core.ports import why_unavailable
from pagemill_core.settings import NodeSettings
from pagemill_worker.model_client.transport import Transport
from pagemill_worker.sidecar.commands import server_environment
from pagemill_worker.sidecar.launch import Launch
from pagemill_worker.sidecar.process import ServerProcess
from pagemill_worker.sidecar.watch import Patience, Watch

log = structlog.get_logger()

_TICK_SECONDS = 0.1
_STOP_GRACE_SECONDS = 5
_PORT_RELEASE_SECONDS = 3
_FIRST_DELAY_SECONDS = 0.25
_LONGEST_DELAY_SECONDS = 30
_STEADY_RUN_SECONDS = 60
_MOST_FAILED_LOADS = 5


def supervise(
    launch: Launch, settings: NodeSettings, is_needed: Callable[[], bool] = lambda: True
) -> None:
    """Returns once signalled or not needed. Raises SetupError if the server cannot load."""
    configure_logs(settings)
    # An operator who gives a page longer knows that the hardware is slow.
    patience = Patience(busy_seconds=max(Patience.busy_seconds, settings.request_timeout_seconds))
    Supervisor(launch, settings.server_api_key, patience, is_needed).run()


@dataclass(frozen=True, slots=True)
class _Ending:
    cause: str
    loaded: bool
    gave_up: bool
    """The server ended by itself, rather than being killed."""
    served_seconds: float
    end_of_log: str


@dataclass(slots=True)
class Supervisor:
    launch: Launch
    api_key: str | None = field(repr=False)
    patience: Patience
    is_needed: Callable[[], bool]
    _stopping: bool = False

    def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        has_loaded = False
        failed_loads = 0
        delay = _FIRST_DELAY_SECONDS
        while ending := self._run_server():
            has_loaded |= ending.loaded
            failed_loads = 0 if ending.loaded else failed_loads + 1
            # A server that has loaded before, or was killed, may well load at the next try.
            if (ending.gave_up and not has_loaded) or failed_loads == _MOST_FAILED_LOADS:
                raise SetupError(
                    f"The {self.launch.backend} server failed to load {self.launch.served_name}: "
                    f"{ending.cause}. Its log ends:\n{ending.end_of_log or '(empty)'}"
                )
            if ending.served_seconds > _STEADY_RUN_SECONDS:
                delay = _FIRST_DELAY_SECONDS
            log.warning("sidecar_restarting", cause=ending.cause, delay_seconds=delay)
            if not self._pause(delay):
                break
            delay = min(2 * delay, _LONGEST_DELAY_SECONDS)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _pause(self, seconds: float) -> bool:
        """False when it is time to stop."""
        until = time.monotonic() + seconds
        while not self._stopping and self.is_needed():
            if time.monotonic() >= until:
                return True
            time.sleep(_TICK_SECONDS)
        return False

    def _run_server(self) -> _Ending | None:
        """None when it was stopped on purpose."""
        launch, transport = self.launch, Transport(self.launch.url, self.api_key)
        self._await_port()
        environment = {**os.environ, **server_environment(launch.backend, self.api_key)}
        # vLLM compiles kernels with tools, such as ninja, that were installed beside it.
        beside = str(Path(launch.command[0]).parent)
        environment["PATH"] = os.pathsep.join([*os.get_exec_path(), beside])
        process = ServerProcess(launch.command, environment)
        log.info(
            "sidecar_loading", backend=launch.backend, served_as=launch.served_name, pid=process.pid
        )
        watch = Watch(launch, process, transport, self.patience)
        try:
            while (status := process.exit_status()) is None and not watch.hang:
                if not self._pause(_TICK_SECONDS):
                    return None
        finally:
            watch.close()
            process.stop(0 if watch.hang else _STOP_GRACE_SECONDS)
        if self._stopping:
            return None
        return _Ending(
            cause=str(watch.hang) if status is None else _describe_exit(status),
            loaded=watch.ready_at is not None,
            gave_up=status not in (None, -signal.SIGKILL, -signal.SIGTERM),
            served_seconds=time.monotonic() - watch.ready_at if watch.ready_at else 0,
            end_of_log=process.end_of_log(),
        )

    def _await_port(self) -> None:
        """A stranger on the port would answer the probes, and the pages, in the server's place."""
        host, port = self.launch.serving.host, self.launch.serving.port
        deadline = time.monotonic() + _PORT_RELEASE_SECONDS
        while error := why_unavailable(host, port):
            if time.monotonic() > deadline:
                raise SetupError(
                    f"The model server cannot listen on {host} port {port}: {error.strerror}. "
                    "Stop what is using it, or choose another address."
                )
            time.sleep(_TICK_SECONDS)


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"it exited with status {status}"
    hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
    return f"it was ended by signal {-status}{hint}"
