"""Leases, suspects, races and orphans."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace

import pytest

from pagemill_core.errors import Unavailable
from pagemill_core.ledger.fleet import deployment
from pagemill_core.ledger.jobs import job_controls, job_reads, reopening
from pagemill_core.ledger.jobs.healing import Loss, record_losses, report_loss
from pagemill_core.ledger.jobs.retries import Retry, retry_job
from pagemill_core.ledger.orphans import orphans_among
from pagemill_core.ledger.pages import leases, transitions
from pagemill_core.ledger.sweep import sweep
from pagemill_core.ledger.tenants import accounts
from pagemill_core.storage import object_keys
from tests.support.ledger import LEASE, MODEL


def interrupt_all(ledger, claimant):
    for claim in list(iter(claimant.claim, None)):
        transitions.interrupt(ledger.database, claim)


def test_a_lease_that_ran_out_but_was_not_taken_still_finishes(ledger):
    ledger.add_job(1)
    claim = ledger.claimant().claim()
    ledger.database.rows("UPDATE pages SET lease_expires_at = now() - interval '1 h'")

    assert ledger.finish(claim)


def test_pages_that_only_a_sweep_can_free_say_that_it_is_missing(ledger):
    row = ledger.add_job(1)
    ledger.claimant().claim()

    ledger.database.rows("UPDATE deployment SET swept_at = now() - interval '1 min'")
    assert ledger.job(row).waiting_for.code == "no_coordinator"
    ledger.database.rows("UPDATE deployment SET swept_at = now()")
    assert ledger.job(row).waiting_for is None


def test_a_renewed_lease_does_not_expire(ledger):
    ledger.add_job(2)
    kept, dropped = ledger.claimant().claim(), ledger.claimant().claim()
    ledger.database.rows("UPDATE pages SET lease_expires_at = now() - interval '1 s'")

    assert leases.renew(ledger.database, [kept], LEASE) == [kept]

    assert leases.expire_leases(ledger.database) == 1
    assert leases.renew(ledger.database, [kept, dropped], LEASE) == [kept]


def test_no_lease_expires_until_one_lease_after_an_outage(ledger):
    ledger.add_job(1)
    ledger.claimant().claim()
    ledger.database.rows("UPDATE pages SET lease_expires_at = now() - interval '1 s'")
    long_ago = "now() - interval '1 h'"
    ledger.database.rows(f"UPDATE deployment SET swept_at = {long_ago}, steady_since = {long_ago}")

    assert sweep(ledger.database, lease_seconds=600).pages == 0
    assert sweep(ledger.database, lease_seconds=0).pages == 1


def test_losing_node_after_node_fails_no_page(ledger):
    job = ledger.add_job(1)
    for node in range(10):
        ledger.expire(ledger.claimant(f"spot-{node}").claim())

    claim = ledger.claimant().claim()

    assert (claim.attempts, claim.strikes) == (0, 0)
    assert ledger.finish(claim)
    assert ledger.job(job).page_counts.succeeded == 1


def test_a_page_that_takes_its_node_down_every_time_ends_at_last(ledger):
    job, claimant = ledger.add_job(1), ledger.claimant()

    while claim := claimant.claim():
        ledger.expire(claim)

    assert ledger.pages(job)[0].summary.error.code == "interrupted"
    assert ledger.claim_stage("assemble")


def test_handing_back_counts_nothing(ledger):
    ledger.add_job(1)
    for _ in range(5):
        transitions.hand_back(ledger.database, ledger.claimant().claim())

    claim = ledger.claimant().claim()

    assert (claim.attempts, claim.is_suspect) == (0, False)


def test_a_sidecar_runs_one_suspect_at_a_time_beside_other_pages(ledger):
    ledger.add_job(3)
    for _ in range(2):
        interrupt_all(ledger, ledger.claimant())
    ledger.add_job(2)

    here, there = (list(iter(ledger.claimant(name).claim, None)) for name in ("here", "there"))

    assert sorted(claim.is_suspect for claim in here) == [False, False, True]
    assert [claim.is_suspect for claim in there] == [True]


def test_a_suspect_with_a_strike_gets_the_sidecar_to_itself(ledger):
    ledger.add_job(1)
    claimant = ledger.claimant()
    for _ in range(2):
        interrupt_all(ledger, claimant)
    suspect = claimant.claim()
    ledger.add_job(5)
    company = claimant.claim()
    transitions.interrupt(ledger.database, suspect)

    on_trial = claimant.claim()

    assert (on_trial.strikes, claimant.claim(), claimant.has_sidecar_alone()) == (1, None, False)
    ledger.finish(company)
    assert claimant.has_sidecar_alone()
    ledger.finish(on_trial)
    assert claimant.claim()


def test_a_retry_never_waits_for_a_page_that_a_late_claim_has_locked(ledger, monkeypatch):
    monkeypatch.setattr(reopening, "_TRIES_AT_THE_PAGES", 2)
    job = ledger.add_job(3)
    job_controls.cancel_job(ledger.database, job, retention_days=1)

    with ledger.database.transaction() as late:
        late.rows("SELECT FROM pages WHERE job_id = :job AND number = 2 FOR UPDATE", job=job)
        with pytest.raises(Unavailable, match="being cancelled"):
            retry_job(ledger.database, job, Retry(MODEL, {}))

    retry_job(ledger.database, job, Retry(MODEL, {}))
    assert ledger.job(job).page_counts.pending == 3


@pytest.mark.parametrize("is_assembling", [False, True])
def test_a_healing_lets_go_of_the_job_for_a_late_claim_that_has_its_page(
    ledger, monkeypatch, is_assembling
):
    job = ledger.add_job(1 if is_assembling else 2)
    ledger.finish(ledger.claimant().claim())
    loss = Loss(1, ledger.pages(job)[0].result_key, is_text=True)
    assembly = ledger.claim_stage("assemble")

    with ExitStack() as stack:
        late = stack.enter_context(ledger.database.transaction())
        late.rows("SELECT FROM pages WHERE job_id = :job AND number = 1 FOR UPDATE", job=job)

        def take_the_job_and_commit(_):
            late.rows("SELECT FROM jobs WHERE id = :job FOR NO KEY UPDATE NOWAIT", job=job)
            stack.close()

        monkeypatch.setattr(reopening, "time", SimpleNamespace(sleep=take_the_job_and_commit))
        if is_assembling:
            record_losses(ledger.database, assembly, [loss])
        else:
            report_loss(ledger.database, job, 1, loss)
        assert late.connection.closed

    assert ledger.pages(job)[0].summary.status == "pending"


def test_cancel_and_retry_race_with_busy_workers_without_deadlock(ledger):
    job, stop = ledger.add_job(400), threading.Event()

    def work(number):
        claimant = ledger.claimant(f"sidecar-{number}")
        while not stop.is_set():
            if claim := claimant.claim():
                leases.renew(ledger.database, [claim], 2 * LEASE)
                transitions.hand_back(ledger.database, claim) if claim.fence % 2 else ledger.finish(
                    claim
                )

    with ThreadPoolExecutor(6) as threads:
        workers = [threads.submit(work, number) for number in range(6)]
        try:
            for _ in range(4):
                job_controls.cancel_job(ledger.database, job, retention_days=1)
                while True:
                    try:
                        retry_job(ledger.database, job, Retry(MODEL, {}))
                        break
                    except Unavailable as busy:
                        assert "being cancelled" in busy.detail  # noqa: PT017
        finally:
            stop.set()
        for worker in workers:
            worker.result()

    statuses = [page.summary.status for page in ledger.pages(job)]
    counts = ledger.job(job).page_counts
    assert (counts.succeeded, counts.pending) == (
        statuses.count("succeeded"),
        statuses.count("pending"),
    )
    assert counts.succeeded + counts.pending == 400


def test_only_objects_that_no_row_has_or_may_get_are_orphans(ledger):
    ledger.add_job(2)
    claimant = ledger.claimant()
    stale = claimant.claim()
    ledger.expire(stale)
    done, running = claimant.claim(), claimant.claim()
    ledger.finish(done)
    keys = {c: object_keys.page_key(c.job_id, c.number, c.fence) for c in (stale, done, running)}
    orphans = [
        keys[stale],
        object_keys.source_key("job_gone", 0),
        object_keys.result_key(done.job_id, 1),
    ]
    owned = [
        keys[done],
        keys[running],
        object_keys.figure_key(keys[done], "p1-1.jpg"),
        object_keys.preview_key(done.job_id, 1, 7),
        done.source.key,
        "jobs/job_gone/from-a-later-release/file",
    ]

    assert orphans_among(ledger.database, owned + orphans) == orphans


def test_an_upload_that_the_sweep_may_have_taken_is_not_recorded(ledger):
    tenant_id = accounts.ensure_tenant(ledger.database, "acme")
    new = job_controls.NewJob(
        public_id="job_late", tenant_id=tenant_id, model=MODEL, source_key="key"
    )
    deadline = deployment.current_time(ledger.database) - timedelta(seconds=1)

    with pytest.raises(Unavailable):
        job_controls.create_job(ledger.database, new, deadline=deadline)

    assert ledger.claim_stage("split") is None


def test_a_job_at_work_is_read_whatever_the_servers_style_of_intervals(ledger):
    row = ledger.add_job(2)
    assert ledger.finish(ledger.claimant().claim())

    with ledger.database.transaction() as session:
        session.rows("SET LOCAL IntervalStyle = iso_8601")
        assert job_reads.read_job(session, row).job.status == "running"
