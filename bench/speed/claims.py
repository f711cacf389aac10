"""Whether a claim slows down as the backlog grows."""

import time
from statistics import median

from bench.speed.rig import Rig, say
from pagemill_core.ids import new_id
from pagemill_core.ledger.jobs import job_controls, stages
from pagemill_core.ledger.pages import transitions
from pagemill_core.ledger.pages.claims import Claimant
from tests.support.deployment import Deployment

TENANTS = 4
JOBS = 100
CLAIMS = 100
SMALL_JOB = 20
LEASE_SECONDS = 600
READ = transitions.PageRecord(attempts=1, result_key="unused", method="model")


class _Ledger:
    """A backlog that came after the last ANALYZE, which saw nothing but finished pages."""

    def __init__(self, deployment: Deployment, model: str, waiting: int) -> None:
        self._database, self._model = deployment.database, model
        self._tenants = [deployment.new_tenant().id for _ in range(TENANTS)]
        self._claimant = Claimant(
            self._database, model=model, worker="w", sidecar="s", lease_seconds=LEASE_SECONDS
        )
        for table in ("jobs", "pages"):
            self._database.rows(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        self._read_small_job()
        self.analyse()
        # Any plan that the connection keeps is now one for a nearly empty table.
        self._read_small_job()
        for index in range(JOBS):
            self._add_job(self._tenants[index % TENANTS], waiting // JOBS)

    def analyse(self) -> None:
        self._database.rows("ANALYZE jobs, pages")

    def time_claim(self) -> float:
        began = time.perf_counter()
        claim = self._claimant.claim()
        seconds = time.perf_counter() - began
        if not (claim and transitions.finish(self._database, claim, READ)):
            raise RuntimeError("A waiting page could not be claimed and finished.")
        return seconds

    def _read_small_job(self) -> None:
        self._add_job(self._tenants[0], SMALL_JOB)
        for _ in range(SMALL_JOB):
            self.time_claim()

    def _add_job(self, tenant_id: int, size: int) -> None:
        source = {"source_key": "unused", "source_digest": "0", "source_bytes": 1}
        job = job_controls.NewJob(
            public_id=new_id("job"), tenant_id=tenant_id, model=self._model, **source
        )
        job_controls.create_job(self._database, job)
        split = stages.claim_stage(self._database, "split", lease_seconds=LEASE_SECONDS)
        stages.record_split(self._database, split, [range(1, size + 1)])


def claims(rig: Rig) -> None:
    """Claim time with 1,000,000 waiting pages against 1,000, on stale and on fresh statistics."""
    few, many = 1000, rig.scaled(1_000_000, least=1000)
    say(f"Filling two ledgers, each with {JOBS} jobs of {TENANTS} tenants")
    with rig.deploy() as one, rig.deploy() as other:
        small, large = _Ledger(one, rig.profile.name, few), _Ledger(other, rig.profile.name, many)
        for statistics in ("stale", "fresh"):
            pairs = [(small.time_claim(), large.time_claim()) for _ in range(CLAIMS)]
            with_few, with_many = (1000 * median(times) for times in zip(*pairs, strict=True))
            rig.judge(
                f"Claim time, {many:,} waiting pages against {few:,}, {statistics} statistics",
                f"{with_many / with_few:.2f} times ({with_many:.2f} ms against {with_few:.2f} ms)",
                "at most 2",
                is_met=with_many <= 2 * with_few,
            )
            small.analyse()
            large.analyse()
