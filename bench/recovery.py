"""How soon a killed worker's pages run again, and how soon cancel and delete free the GPU.

    ./run python -m bench.recovery [--lease SECONDS] [--kills N] [--cancels N]

The times are taken at the simulated model servers, which answer nothing until they are told to.
"""

import argparse
import random
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.support.deployment import Deployment
from tests.support.model_server import Hold, ScriptedServer
from tests.support.numbered_pages import number_of, numbered_document, read_number
from tests.support.servers import running_servers
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until

PAGES = 16
SECONDS_PAST_THE_LEASE = 5
SECONDS_TO_CANCEL = 2


def start_held_job(tenant: Tenant, *models: ScriptedServer) -> tuple[str, threading.Event]:
    """Returns when every page is at a model. The event lets the models answer."""
    release = threading.Event()
    for model in models:
        model.requests.clear()
        model.script = lambda request: Hold(release, read_number(request))
    job_id = tenant.submit(numbered_document(PAGES), cache="false")
    wait_until(lambda: sum(model.in_flight for model in models) == PAGES, what="every page")
    return job_id, release


def time_a_kill(
    deployment: Deployment, tenant: Tenant, survivor: ScriptedServer, lease_seconds: float
) -> float:
    with ScriptedServer() as doomed:
        worker = deployment.start_worker(doomed, concurrency=PAGES)
        deployment.wait_for_workers(2)
        job_id, release = start_held_job(tenant, survivor, doomed)
        assert 0 < doomed.in_flight < PAGES, "each worker should have some of the pages"
        began = time.monotonic()
        worker.kill()
        wait_until(lambda: survivor.in_flight == PAGES, timeout=lease_seconds + 60)
        seconds = time.monotonic() - began
    release.set()
    assert tenant.wait(job_id)["status"] == "succeeded"
    sent = sorted(map(number_of, survivor.requests))
    assert sent == list(range(1, PAGES + 1)), f"the survivor's own pages ran again: {sent}"
    return seconds


def time_a_stop(tenant: Tenant, model: ScriptedServer, method: str, route: str) -> float:
    job_id, _ = start_held_job(tenant, model)
    # Anywhere between two of the worker's heartbeats.
    time.sleep(random.random())
    began = time.monotonic()
    tenant.request(method, f"/v1/jobs/{job_id}{route}").raise_for_status()
    wait_until(lambda: model.in_flight == 0, what="the requests to close")
    return time.monotonic() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lease", type=float, default=30)
    parser.add_argument("--kills", type=int, default=3)
    parser.add_argument("--cancels", type=int, default=15)
    arguments = parser.parse_args()
    lease = arguments.lease

    with (
        tempfile.TemporaryDirectory(prefix="pagemill-recovery-") as folder,
        running_servers(Path(folder)) as servers,
        Deployment(servers, Path(folder), lease_seconds=lease) as deployment,
        ScriptedServer() as model,
        deployment.start(model, concurrency=PAGES).new_tenant() as tenant,
    ):
        stops = range(arguments.cancels)
        cancels = [time_a_stop(tenant, model, "POST", "/cancel") for _ in stops]
        deletes = [time_a_stop(tenant, model, "DELETE", "") for _ in stops]
        kills = [time_a_kill(deployment, tenant, model, lease) for _ in range(arguments.kills)]

    results = (
        ("SIGKILL to its pages running again", kills, lease + SECONDS_PAST_THE_LEASE),
        ("cancel to the requests closed", cancels, SECONDS_TO_CANCEL),
        ("delete to the requests closed", deletes, SECONDS_TO_CANCEL),
    )
    print(f"{f'Seconds, with a lease of {lease:g}':36} runs  median  longest  target")
    for name, times, target in results:
        median = statistics.median(times)
        print(f"{name:36} {len(times):4} {median:7.2f} {max(times):8.2f} {target:7g}")
    return int(any(max(times) > target for _, times, target in results))


if __name__ == "__main__":
    sys.exit(main())
