"""Every part of a Pagemill, each under a keeper that ends it when this process ends."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from bench.chaos.losses import Losses
from bench.chaos.model import Journal
from pagemill_cli.stack.child import Child
from pagemill_cli.stack.directory import DataDirectory
from tests.support.deployment import Deployment
from tests.support.disks import tmpfs
from tests.support.servers import running_servers

CHECKOUT = Path(__file__).parents[2]
SLOTS = 4
MODELS = ("model-1", "model-2")


class Program(Child):
    """A Python module that logs "KIND started" when it is ready."""

    stop_seconds = 120

    def __init__(self, name: str, deployment: Deployment, *words: object) -> None:
        directory = deployment.servers.postgres.directory
        command = [sys.executable, "-m", *map(str, words)]
        environment = deployment.env | {"PAGEMILL_CACHE_DIR": str(directory.path / "nodes" / name)}
        super().__init__(name, directory, command, environment=environment, cwd=CHECKOUT)

    def is_ready(self) -> bool:
        if not self.log.exists():
            return False
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return f"{kind_of(self.name)} started".encode() in log.read()


def kind_of(name: str) -> str:
    return name.partition("-")[0]


def part_names(workers: int) -> list[str]:
    return [
        *(f"worker-{number}" for number in range(1, workers + 1)),
        *("coordinator-1", "coordinator-2", "api", *MODELS, "redis", "postgres", "s3"),
    ]


class Cluster:
    def __init__(self, deployment: Deployment, workers: int, disk: Path, losses: Losses) -> None:
        servers = deployment.servers
        directory = servers.postgres.directory
        # Unlike a port that the system picks, no outgoing connection takes these during a restart.
        api_port, self.model_ports = directory.port("api"), {m: directory.port(m) for m in MODELS}
        deployment.url = f"http://127.0.0.1:{api_port}"
        self.deployment, self.logs = deployment, directory.logs
        self.workers, self.disk, self.losses = workers, disk, losses
        self.journal = Journal(directory.path / "model-journal")
        self.spoilt = Journal(directory.path / "spoilt-answers")
        self.charts = {name: directory.path / f"{name}-chart" for name in MODELS}
        self.quarantines: list[str] = []
        """The sicknesses that ended in one."""
        commands = {
            "coordinator-1": ("pagemill_cli", "coordinator"),
            "coordinator-2": ("pagemill_cli", "coordinator"),
            "api": ("pagemill_cli", "api", "--port", api_port),
        }
        for name, port in self.model_ports.items():
            self.charts[name].touch()
            files = (self.journal.path, self.spoilt.path, self.charts[name])
            commands[name] = ("bench.chaos.model", port, *files)
        for number, port in zip(range(1, workers + 1), cycle(self.model_ports.values())):
            serving = ("--server", f"http://127.0.0.1:{port}", "--concurrency", SLOTS)
            commands[f"worker-{number}"] = ("pagemill_cli", "worker", *serving)
        self.programs = [Program(name, deployment, *words) for name, words in commands.items()]
        self.parts = {part.name: part for part in (*self.programs, *servers.children)}


@contextmanager
def running_cluster(
    directory: Path, *, workers: int, lease_seconds: float, disk_megabytes: int, losses: Losses
) -> Iterator[Cluster]:
    """The store has a small disk of its own, whose mounting needs root."""
    settings = {
        "lease_seconds": lease_seconds,
        "webhook_retry_seconds": ",".join(["1"] * 100),
        "render_processes": 1,
    }
    with DataDirectory.claim(directory) as claimed:
        claimed.port("api")  # It is a data directory now, and so may hold an `s3`.
    with (
        tmpfs(directory / "s3", disk_megabytes) as disk,
        running_servers(directory) as servers,
        Deployment(servers, directory, **settings) as deployment,
    ):
        cluster = Cluster(deployment, workers, disk, losses)
        try:
            for program in cluster.programs:
                program.spawn()
            for program in cluster.programs:
                program.wait_until_ready()
            deployment.wait_for_workers(workers)
            yield cluster
        finally:
            for program in cluster.programs:
                program.kill()
