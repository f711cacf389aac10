"""The time of a submission with 1,000 clients in `?wait=`, as a ratio to its time with none.

    ./run python -m bench.waiters [--clients N] [--rounds N]

Each client waits for a job of its own, which no worker serves. The two conditions take turns, so
that other load on the machine falls on both alike.
"""

import argparse
import re
import resource
import select
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.chaos.bar_pages import bar_pdf
from tests.support.deployment import Deployment
from tests.support.servers import running_servers
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until

DOCUMENT = bar_pdf([1])
SUBMISSIONS_A_TURN = 150
# A turn then lasts some seconds, and so meets the query that the API makes for its waiters.
PAUSE_SECONDS = 0.02


def time_submissions(tenant: Tenant, count: int) -> Iterator[float]:
    for _ in range(count):
        time.sleep(PAUSE_SECONDS)
        began = time.perf_counter()
        tenant.submit(DOCUMENT)
        yield time.perf_counter() - began


@contextmanager
def clients_waiting(deployment: Deployment, tenant: Tenant, job_ids: list[str]) -> Iterator[None]:
    def all_are_waiting() -> bool:
        time.sleep(0.5)
        count = re.search(r"^pagemill_waiting_clients (\S+)", tenant.get("/metrics").text, re.M)
        return float(count[1]) == len(job_ids)

    with ExitStack() as connections:
        answers = select.poll()
        for job_id in job_ids:
            connection = socket.create_connection(("127.0.0.1", deployment.port))
            connections.enter_context(connection).sendall(
                f"GET /v1/jobs/{job_id}?wait=300 HTTP/1.1\r\nHost: localhost\r\n"
                f"Authorization: Bearer {tenant.key}\r\n\r\n".encode()
            )
            answers.register(connection, select.POLLIN)
        wait_until(all_are_waiting, timeout=120, what="every client to wait")
        yield
        assert not answers.poll(0), "a client stopped waiting"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    alone, crowded = [], []
    with (
        tempfile.TemporaryDirectory(prefix="pagemill-waiters-") as folder,
        running_servers(Path(folder)) as servers,
        Deployment(servers, Path(folder)) as deployment,
        deployment.new_tenant() as tenant,
    ):
        deployment.start_api()
        deployment.wait_for_api()
        job_ids = [tenant.submit(DOCUMENT) for _ in range(arguments.clients)]
        for _ in range(arguments.rounds):
            # A new process for each round: the last one's clients would go on waiting.
            deployment.api.kill()
            deployment.api.start()
            deployment.wait_for_api()
            list(time_submissions(tenant, 20))
            alone += time_submissions(tenant, SUBMISSIONS_A_TURN)
            with clients_waiting(deployment, tenant, job_ids):
                crowded += time_submissions(tenant, SUBMISSIONS_A_TURN)

    print(f"{len(alone)} submissions each   no waiters  {arguments.clients} waiters  ratio")
    for name, figure in (
        ("median", statistics.median),
        ("mean", statistics.fmean),
        ("99th percentile", lambda times: statistics.quantiles(times, n=100)[-1]),
    ):
        before, after = figure(alone) * 1000, figure(crowded) * 1000
        print(f"{name:22} {before:7.1f} ms {after:10.1f} ms {after / before:6.2f}")


if __name__ == "__main__":
    main()
