"""The time of listings and of usage behind 200,000 finished jobs, as a ratio to their time without.

    ./run python -m bench.history [--jobs N] [--rounds N]

Two services run side by side and take turns. Both hold the same few jobs for each filter, so the
replies are equally long. In one of them those lie below a long history, written straight into the
ledger: half of it single jobs with one reference, half of it one batch.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from pagemill_core.ledger.tenants.tallies import fold_tallies
from tests.support.deployment import Deployment
from tests.support.history import add_batch, add_finished_jobs
from tests.support.servers import running_servers
from tests.support.tenant import Tenant

LENGTH = 20
MOST_RATIO = 2
# Postgres keeps a generic plan from a statement's sixth run on.
CALLS_A_TURN = 15


class Service:
    def __init__(self, deployment: Deployment, history: int) -> None:
        database = deployment.database
        self.owner, self.neighbour = deployment.new_tenant(), deployment.new_tenant()
        add_finished_jobs(database, self.neighbour.id, LENGTH + 1)
        rare = add_batch(database, self.owner.id, "batch_rare", status="failed")
        common = add_batch(database, self.owner.id, "batch_common")
        for status in ("failed", "succeeded"):
            for place in ({"reference": "rare"}, {"batch": rare}):
                add_finished_jobs(database, self.owner.id, LENGTH + 1, status=status, **place)
        for status, count in (("failed", LENGTH + 1), ("succeeded", LENGTH + 1 + history // 2)):
            for place in ({"reference": "common"}, {"batch": common}):
                add_finished_jobs(database, self.owner.id, count, status=status, **place)
        self.job_id = database.one("SELECT public_id FROM jobs ORDER BY id DESC LIMIT 1").public_id
        fold_tallies(database)
        database.rows("VACUUM ANALYZE")
        deployment.start()

    def calls(self) -> dict[str, tuple[Tenant, str]]:
        filters = (
            *("status=succeeded", "status=failed", "status=running"),
            *("reference=common", "reference=rare", "reference=absent"),
            *("batch=batch_common", "batch=batch_rare"),
            *("batch=batch_common&status=failed", "reference=common&status=failed"),
        )
        paths = (
            f"/v1/jobs?limit={LENGTH}",
            *(f"/v1/jobs?limit={LENGTH}&{query}" for query in filters),
            *("/v1/batches", "/v1/batches?status=failed", "/v1/batches/batch_common"),
            *("/v1/files", "/v1/usage", "/v1/models"),
        )
        return {path: (self.owner, path) for path in paths} | {
            "/v1/jobs/ID/deliveries": (self.owner, f"/v1/jobs/{self.job_id}/deliveries"),
            "/v1/jobs, as another tenant": (self.neighbour, f"/v1/jobs?limit={LENGTH}"),
        }


def timed(tenant: Tenant, path: str) -> tuple[float, int]:
    began = time.perf_counter()
    reply = tenant.read(path)
    return time.perf_counter() - began, len(reply.get("items", ()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-history-")))
        servers = stack.enter_context(running_servers(folder))
        short, long = (
            Service(stack.enter_context(Deployment(servers, folder / f"{jobs}-jobs")), jobs).calls()
            for jobs in (0, arguments.jobs)
        )
        print(f"{'median of GET':52} no history  {arguments.jobs:,} jobs  ratio")
        worst = 0.0
        for name in short:
            turns = [
                [timed(*calls[name]) for _ in range(CALLS_A_TURN)]
                for _ in range(arguments.rounds)
                for calls in (short, long)
            ]
            assert len({length for turn in turns for _, length in turn}) == 1, name
            before, after = (
                1000 * statistics.median(seconds for turn in turns[side::2] for seconds, _ in turn)
                for side in (0, 1)
            )
            print(f"{name:52} {before:7.1f} ms {after:10.1f} ms {after / before:6.2f}")
            worst = max(worst, after / before)
    return int(worst > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
