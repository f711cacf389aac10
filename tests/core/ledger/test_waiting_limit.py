"""Splits that race for a tenant's room."""

from concurrent.futures import ThreadPoolExecutor

from pagemill_core.ledger.jobs import job_controls, stages
from pagemill_core.ledger.tenants import waiting_limit


def split(ledger, claim, pages, limit):
    database = ledger.database
    if stages.record_split(database, claim, [range(1, pages + 1)], limit=limit):
        return True
    if waiting_limit.reserve_pages(database, claim.job_row, claim.fence, pages, limit=limit):
        return stages.record_split(database, claim, [range(1, pages + 1)])
    stages.postpone(database, claim, delay=3600, is_failure=False)
    return False


def offer(ledger, pages, *, limit, **columns):
    row = ledger.submit(**columns)
    split(ledger, ledger.claim_stage("split"), pages, limit)
    return row


def released(ledger, limit):
    waiting_limit.release_held_jobs(ledger.database, limit=limit)
    return list(iter(lambda: ledger.claim_stage("split"), None))


def test_splits_at_the_same_moment_never_pass_the_limit(ledger):
    for _ in range(10):
        ledger.submit()
    claims = [ledger.claim_stage("split") for _ in range(10)]

    with ThreadPoolExecutor(10) as threads:
        outcomes = list(threads.map(lambda claim: split(ledger, claim, 30, 100), claims))

    assert outcomes.count(True) == 3
    assert ledger.database.one("SELECT count(*) FROM pages") == (90,)
    assert released(ledger, 100) == []
    assert len(released(ledger, 150)) == 2


def test_room_goes_to_the_most_urgent_held_job_and_is_kept_for_it(ledger):
    first = offer(ledger, 10, limit=10)
    offer(ledger, 8, limit=10)
    urgent = offer(ledger, 8, limit=10, priority=0)
    job_controls.cancel_job(ledger.database, first, retention_days=1)

    (claim,) = released(ledger, 10)
    latecomer = offer(ledger, 3, limit=10)

    assert claim.job_row == urgent
    assert ledger.job(latecomer).page_counts.total is None
    assert split(ledger, claim, 8, 10)


def test_a_job_larger_than_the_limit_goes_alone_and_other_tenants_are_untouched(ledger):
    small = offer(ledger, 1, limit=10)
    large = offer(ledger, 25, limit=10)
    other = offer(ledger, 10, limit=10, tenant="other")

    assert [ledger.job(row).page_counts.total for row in (large, other)] == [None, 10]
    job_controls.cancel_job(ledger.database, small, retention_days=1)
    (claim,) = released(ledger, 10)
    assert split(ledger, claim, 25, 10)
    assert released(ledger, 10) == []
    assert ledger.database.rows("SELECT 1 FROM page_reservations") == []
