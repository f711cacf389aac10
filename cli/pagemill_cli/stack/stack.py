"""Every process of the service, started and stopped in the right order."""

import importlib
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from pagemill.discovery import Address
from pagemill_cli.stack.child import Child, stop_together
from pagemill_cli.stack.directory import DataDirectory, write_private
from pagemill_cli.stack.environment import as_env_file, child_environment, stack_settings
from pagemill_cli.stack.probe import http_status
from pagemill_cli.stack.programs import install_programs
from pagemill_cli.stack.servers import Servers
from pagemill_cli.stack.supervisor import Supervisor
from pagemill_core.errors import SetupError
from pagemill_core.ports import LOOPBACK, is_free

# With -P, no file in the user's working directory is mistaken for a module.
PAGEMILL = (sys.executable, "-P", "-m", "pagemill_cli")


@dataclass(frozen=True, slots=True)
class Plan:
    model: str
    backend: str | None = None
    server: str | None = None
    workers: int = 1
    concurrency: int | None = None
    port: int = 0
    """0 takes a free one."""


class Stack:
    """Leaving the `with` block stops whatever was started."""

    def __init__(self, directory: DataDirectory, plan: Plan, say: Callable[[str], None]) -> None:
        if plan.port and not is_free(plan.port):
            raise SetupError(
                f"Port {plan.port} is taken or not permitted. Choose another with --port."
            )
        directory.reserve_port(plan.port)
        self.supervisor = Supervisor(say)
        self._directory = directory
        self._plan = plan
        self._port = plan.port or directory.port("api")
        self._url = f"http://{LOOPBACK}:{self._port}"
        self._servers = Servers(directory, install_programs(say))
        own = {
            **self._servers.env,
            "PAGEMILL_URL": self._url,
            "PAGEMILL_DEFAULT_MODEL": plan.model,
            "PAGEMILL_CACHE_DIR": str(directory.path / "cache"),
        }
        self._settings = stack_settings(own, os.environ)
        has_sidecar = plan.workers and not plan.server
        self._sidecar_port = directory.port("sidecar") if has_sidecar else None
        self._sidecars = [self._sidecar(self._sidecar_port)] if self._sidecar_port else []
        self._api = self._command("api", "api", {"host": LOOPBACK, "port": self._port})
        self._coordinator = self._command("coordinator", "coordinator", {})
        self._workers = [self._worker(number) for number in range(1, plan.workers + 1)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        # Workers need the model and all the servers to finish their pages or hand them back.
        stages = [
            [*self._workers, self._api],
            [*self._sidecars, self._coordinator],
            self._servers.children,
        ]
        try:
            for stage in stages:
                stop_together(stage)
        finally:
            # Only a second Ctrl-C leaves any for this.
            for stage in stages:
                for child in stage:
                    child.kill()

    def start(self) -> Address:
        """Returns when the API takes jobs. The model may still be loading."""
        self._launch(*self._sidecars)
        self._servers.start()
        for server in self._servers.children:
            self.supervisor.watch(server)
        # That module brings SQLAlchemy, which is slow to load. Here it loads on an idle core.
        self._command("migrate", "migrate", {}).run_to_end(
            meanwhile=lambda: importlib.import_module("pagemill_cli.stack.seeding")
        )

        from pagemill_cli.stack.seeding import first_key, take_bucket
        from pagemill_core.postgres.database import Database

        # The user's PGSSLMODE is meant for other servers.
        with closing(Database(f"{self._servers.postgres.url}?sslmode=disable")) as database:
            take_bucket(self._directory, database)
            self._launch(self._api, self._coordinator, *self._workers)
            key = first_key(self._directory, database)
        settings = self._settings | {"PAGEMILL_API_KEY": key}
        write_private(self._directory.path / "env", as_env_file(settings))
        self.supervisor.run_until(lambda: http_status(self._port, "/readyz") == 200)
        return Address(self._url, key)

    def is_loading_model(self) -> bool:
        return self._sidecar_port is not None and http_status(self._sidecar_port, "/health") != 200

    def _launch(self, *children: Child) -> None:
        for child in children:
            child.spawn()
            self.supervisor.watch(child)

    def _sidecar(self, port: int) -> Child:
        plan = self._plan
        slots = plan.concurrency and plan.concurrency * plan.workers
        flags = {"model": plan.model, "backend": plan.backend, "slots": slots}
        return self._command("sidecar", "sidecar", {**flags, "host": LOOPBACK, "port": port})

    def _worker(self, number: int) -> Child:
        plan = self._plan
        flags = {
            "model": plan.model,
            "server": plan.server or f"http://{LOOPBACK}:{self._sidecar_port}",
            "backend": plan.backend,
            "concurrency": plan.concurrency,
        }
        # The coordinator takes the metrics port, and the workers those after it.
        first = self._settings.get("PAGEMILL_METRICS_PORT", "")
        own = {"PAGEMILL_METRICS_PORT": str(int(first) + number)} if first.isdecimal() else {}
        return self._command(f"worker-{number}", "worker", flags, **own)

    def _command(self, name: str, verb: str, flags: Mapping[str, object], **own: str) -> Child:
        command = [*PAGEMILL, verb]
        for flag, value in flags.items():
            if value is not None:
                command += [f"--{flag}", str(value)]
        environment = child_environment(self._settings | own, os.environ)
        return Child(name, self._directory, command, environment=environment)
