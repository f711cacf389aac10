"""Every process of the service, started and stopped in the right order."""

import importlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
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
# vLLM otherwise takes nearly all of the card, and a second model finds no room.
_HALF_OF_THE_CARD = ("--", "--gpu-memory-utilization", "0.45")


@dataclass(frozen=True, slots=True)
class Plan:
    model: str
    backend: str | None = None
    server: str | None = None
    workers: int = 1
    concurrency: int | None = None
    port: int = 0
    """0 takes a free one."""
    extraction_model: str | None = None
    extraction_server: str | None = None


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
        if plan.extraction_model:
            own["PAGEMILL_EXTRACTION_MODEL"] = plan.extraction_model
        self._settings = stack_settings(own, os.environ)
        self._sidecar_ports = {name: directory.port(name) for name in _own_sidecars(plan)}
        self._sidecars = [self._sidecar(name) for name in self._sidecar_ports]
        self._api = self._command("api", "api", {"host": LOOPBACK, "port": self._port})
        self._coordinator = self._command("coordinator", "coordinator", {})
        self._workers = [self._worker(number) for number in range(1, plan.workers + 1)]
        if _has_second_model(plan):
            self._workers.append(self._worker(plan.workers + 1, is_for_fields=True))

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
        return any(http_status(port, "/health") != 200 for port in self._sidecar_ports.values())

    def _launch(self, *children: Child) -> None:
        for child in children:
            child.spawn()
            self.supervisor.watch(child)

    def _sidecar(self, name: str) -> Child:
        plan = self._plan
        slots = plan.concurrency and plan.concurrency * plan.workers
        flags = {"model": plan.model, "backend": plan.backend, "slots": slots}
        if name != "sidecar":
            flags = {"model": plan.extraction_model}
        address = {"host": LOOPBACK, "port": self._sidecar_ports[name]}
        shares_card = len(self._sidecar_ports) > 1 and _both_run_on_vllm(plan)
        return self._command(name, "sidecar", flags | address, _HALF_OF_THE_CARD * shares_card)

    def _worker(self, number: int, *, is_for_fields: bool = False) -> Child:
        plan, urls = (
            self._plan,
            {n: f"http://{LOOPBACK}:{x}" for n, x in self._sidecar_ports.items()},
        )
        flags = {
            "model": plan.model,
            "server": plan.server or urls.get("sidecar"),
            "backend": plan.backend,
            "concurrency": plan.concurrency,
        }
        if is_for_fields:
            server = plan.extraction_server or urls["extraction-sidecar"]
            flags = {"model": plan.extraction_model, "server": server}
        # The coordinator takes the metrics port, and the workers those after it.
        first = self._settings.get("PAGEMILL_METRICS_PORT", "")
        own = {"PAGEMILL_METRICS_PORT": str(int(first) + number)} if first.isdecimal() else {}
        return self._command(f"worker-{number}", "worker", flags, **own)

    def _command(
        self,
        name: str,
        verb: str,
        flags: Mapping[str, object],
        extra: Sequence[str] = (),
        /,
        **own: str,
    ) -> Child:
        command = [*PAGEMILL, verb]
        for flag, value in flags.items():
            if value is not None:
                command += [f"--{flag}", str(value)]
        environment = child_environment(self._settings | own, os.environ)
        return Child(name, self._directory, [*command, *extra], environment=environment)


def _has_second_model(plan: Plan) -> bool:
    return bool(plan.workers) and plan.extraction_model not in (None, plan.model)


def _own_sidecars(plan: Plan) -> list[str]:
    needed = {
        "sidecar": plan.workers and not plan.server,
        "extraction-sidecar": _has_second_model(plan) and not plan.extraction_server,
    }
    return [name for name, is_needed in needed.items() if is_needed]


def _both_run_on_vllm(plan: Plan) -> bool:
    from pagemill_core.settings import NodeSettings, load_settings
    from pagemill_worker.profiles.catalogue import load_catalogue

    catalogue = load_catalogue(load_settings(NodeSettings).profiles_file)
    reader, extractor = map(catalogue.require, (plan.model, str(plan.extraction_model)))
    return (plan.backend or reader.backend) == extractor.backend == "vllm"
