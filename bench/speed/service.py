"""Pagemill's real processes, and a client that sends them documents."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench.speed.cpu import Account, descendants_seconds, own_seconds
from bench.speed.simulation import Simulation
from bench.speed.workloads import File
from tests.support.deployment import Deployment
from tests.support.servers import RunningServers
from tests.support.tenant import FINAL
from tests.support.waiting import wait_until

CLIENT_THREADS = 4


class Service:
    """The API, a coordinator, and a worker for each model server."""

    def __init__(
        self,
        servers: RunningServers,
        deployment: Deployment,
        model: str,
        verify: str,
        urls: Sequence[str],
        simulation: Simulation | None = None,
        concurrency: int | None = None,
    ) -> None:
        self.deployment, self.simulation = deployment, simulation
        self._servers = servers
        self._options = {"model": model, "verify": verify, "cache": "false"}
        flags = ["--model", model, *(["--concurrency", concurrency] if concurrency else [])]
        self.workers = [deployment.spawn("worker", "--server", url, *flags) for url in urls]
        deployment.start()
        wait_until(self._workers_are_ready, timeout=300, what="the workers")
        self.tenant = deployment.new_tenant()
        self.page_counts: Counter[str] = Counter()
        self._counting = threading.Lock()

    def _workers_are_ready(self) -> bool:
        for worker in self.workers:
            if not worker.is_running:
                raise SystemExit(f"A worker ended while starting:\n{worker.log}")
        return len(self.deployment.workers()) == len(self.workers)

    def submit(self, file: File) -> str:
        return self.tenant.submit(file.unlike_any_other().data, **self._options)

    def wait(self, job_id: str) -> None:
        job: dict[str, Any] = {"status": None}
        while job["status"] not in FINAL:
            if not all(process.is_running for process in self.deployment.processes):
                raise SystemExit(f"A process has ended:\n{self.deployment.logs[-4000:]}")
            job = self.tenant.read(f"/v1/jobs/{job_id}", wait=10)
        # A real model may fail a page. A simulated one cannot, and a lost page would flatter us.
        if job["status"] != "succeeded" and (self.simulation or not job["page_counts"]["failed"]):
            pages = self.tenant.pages(job_id, status="failed")
            cause = pages[0]["error"] if pages else job["error"]
            raise SystemExit(f"A job ended as {job['status']}: {cause}")
        with self._counting:
            self.page_counts.update(job["page_counts"])

    def convert(self, files: Sequence[File]) -> list[str]:
        """Submits every file as a job, and returns their markdown."""

        def collect(job_id: str) -> str:
            self.wait(job_id)
            return self.tenant.markdown(job_id)

        with ThreadPoolExecutor(CLIENT_THREADS) as pool:
            return list(pool.map(collect, list(pool.map(self.submit, files))))

    def warm_up(self, files: Sequence[File]) -> None:
        """Starts the decoders and opens the connections."""
        self.convert(files)
        self.page_counts.clear()
        if self.simulation:
            self.simulation.forget()

    def describe_replies(self) -> str:
        """Since the warm-up. Tiles and second readings make more requests than there are pages."""
        counts, replies = self.page_counts, Counter(self.simulation.report()["streamed"])
        return (
            f"verify={self._options['verify']}: "
            f"{counts['total']} pages, {counts['warned']} warned; "
            f"{replies['faithful']} faithful replies, {replies['invented']} invented"
        )

    def account(self) -> Account:
        return Account(self._cpu_seconds)

    def client_cpu_seconds(self) -> dict[str, float]:
        simulator = {"simulator": own_seconds(self.simulation.pid)} if self.simulation else {}
        return {"client": time.process_time(), **simulator}

    def _cpu_seconds(self) -> dict[str, float]:
        servers, coordinator = self._servers, self.deployment.coordinator.pid
        return {
            "decoders": sum(descendants_seconds(worker.pid) for worker in self.workers),
            "worker": sum(own_seconds(worker.pid) for worker in self.workers),
            "API": own_seconds(self.deployment.api.pid),
            "coordinator": own_seconds(coordinator),
            "its decoders": descendants_seconds(coordinator),
            "Postgres": own_seconds(servers.postgres.pid)
            + descendants_seconds(servers.postgres.pid),
            "Redis": own_seconds(servers.redis.pid),
            "S3": own_seconds(servers.s3.pid),
            **self.client_cpu_seconds(),
        }
