"""What every scenario works with: the servers, the documents, the scale and the printed figures."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from types import SimpleNamespace

from bench.speed.service import Service
from bench.speed.simulation import Simulation
from bench.speed.simulator import Hardware
from bench.speed.transcripts import Transcripts
from bench.speed.workloads import File
from pagemill_worker.profiles.profile import Profile
from tests.support.deployment import Deployment
from tests.support.servers import RunningServers

ROUNDS = 3


@dataclass(slots=True)
class Rig:
    servers: RunningServers
    directory: Path
    profile: Profile
    documents: list[File]
    scale: float
    verify: str
    """For real pages, in the scenarios that do not set their own."""
    transcripts: Transcripts
    verdicts: list[str] = field(default_factory=list)

    def scaled(self, count: int, least: int = 2) -> int:
        return max(least, round(count * self.scale))

    def deploy(self, urls: dict[str, str] | None = None, **settings: str) -> Deployment:
        """An empty Pagemill with no processes yet. `urls` replaces the servers' addresses."""
        servers = SimpleNamespace(env=self.servers.env | (urls or {}))
        return Deployment(servers, Path(tempfile.mkdtemp(dir=self.directory)), **settings)

    @contextmanager
    def simulated(
        self,
        hardware: Hardware,
        known: Sequence[File] = (),
        *,
        verify: str | None = None,
        urls: dict[str, str] | None = None,
        concurrency: int | None = None,
    ) -> Iterator[Service]:
        """The simulator answers the `known` files' pages faithfully, and invents any other's."""
        model, texts = self.profile.name, self.transcripts.by_image(known)
        # A second reader would rightly contradict what is invented.
        verify = verify or (self.verify if known else "off")
        with (
            Simulation(self.profile.weights, hardware, texts) as simulation,
            self.deploy(urls) as empty,
        ):
            yield Service(
                self.servers, empty, model, verify, simulation.urls, simulation, concurrency
            )

    def judge(self, measure: str, figure: str, target: str, *, is_met: bool) -> None:
        verdict = "not judged below full scale" if self.scale < 1 else "met" if is_met else "MISSED"
        self.verdicts.append(f"{measure}: {figure}; target {target}: {verdict}")
        say(f"=> {self.verdicts[-1]}")


def say(line: str) -> None:
    print(f"   {line}", flush=True)


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, then the least and the greatest."""
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
