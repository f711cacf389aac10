"""A tenant's limit on running pages, and the forecast."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill_core.ledger.fleet import registry
from pagemill_core.ledger.fleet.forecast import read_forecast
from pagemill_core.ledger.jobs.job_reads import read_job
from pagemill_core.ledger.tenants import accounts
from tests.support.ledger import MODEL


def test_claims_that_race_never_pass_the_limit(ledger):
    ledger.add_job(200), ledger.add_job(200)
    accounts.set_limits(ledger.database, "acme", max_running_pages=3)
    claimants = [ledger.claimant(f"sidecar-{n}") for n in range(10)]

    with ThreadPoolExecutor(10) as threads:
        for _ in range(25):
            claims = [*filter(None, threads.map(lambda each: each.claim(), claimants))]
            assert len(claims) == 3
            assert all(map(ledger.finish, claims))


def test_every_claim_goes_to_the_others_while_tenants_are_full(ledger):
    for name in ("first", "free", "last"):
        ledger.add_job(20, name)
    for name in ("first", "last"):
        accounts.set_limits(ledger.database, name, max_running_pages=1)

    claims = list(iter(ledger.claimant().claim, None))

    free = accounts.find_tenant(ledger.database, "free")
    assert (len(claims), sum(claim.tenant_id == free for claim in claims)) == (22, 20)


def test_the_forecast_follows_the_order_of_claims(ledger):
    database = ledger.database
    sizes = [(120, "a"), (40, "a"), (3, "a"), (40, "a"), (30, "b"), (2, "c")]
    rows = [ledger.add_job(*job) for job in sizes] + [ledger.add_job(10, "a", priority=0)]
    assert read_forecast(database).backlog_seconds(MODEL) is None
    registry.report_worker(database, registry.WorkerReport("w", "n", MODEL, "s", "ready", 4, 4, 1))
    database.rows("UPDATE workers SET last_seen_at = now() + interval '1 hour'")
    database.rows("UPDATE jobs SET stage_due_at = now() - interval '1 hour'")

    forecast = read_forecast(database)
    with database.session() as session:
        foreseen = [forecast.job_seconds(read_job(session, row).place) for row in rows]

    # At a page a second, a job ends with the claim of its last page.
    claims = enumerate(iter(ledger.claimant().claim, None), start=1)
    ended = {claim.job_row: second for second, claim in claims}
    assert foreseen == pytest.approx([ended[row] for row in rows], rel=0.2, abs=2)
    assert forecast.backlog_seconds(MODEL) == 245
