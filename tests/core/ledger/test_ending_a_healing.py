"""A healing or a second reading never costs a finished job its result, nor prolongs its keeping."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill_core.errors import FetchFailed
from pagemill_core.ids import new_id
from pagemill_core.ledger.batches import batch_controls, batch_steps
from pagemill_core.ledger.fleet import registry
from pagemill_core.ledger.jobs import job_controls, stages, withdrawals
from pagemill_core.ledger.jobs.healing import Loss, record_losses, report_loss
from pagemill_core.ledger.jobs.retries import Retry, retry_job
from pagemill_core.ledger.sweep import sweep
from pagemill_core.ledger.tenants import accounts
from tests.support.ledger import LEASE, MODEL
from tests.support.waiting import wait_until

DAYS = {"retention_days": 30}


def claim_batch(ledger):
    return batch_steps.claim_batch(ledger.database, lease_seconds=LEASE, busy_tenants=[])


def assemble(ledger):
    claim = ledger.claim_stage("assemble")
    status = "succeeded" if claim.pages_succeeded == claim.pages_total else "partial"
    assert stages.conclude(ledger.database, claim, status, error=None, result_key="key", **DAYS)


def batch_of(ledger):
    return ledger.database.one("SELECT * FROM batches")


@pytest.fixture
def job(ledger):
    """Three pages that succeeded, in a batch that has an hour left."""
    database = ledger.database
    tenant_id = accounts.ensure_tenant(database, "acme")
    order = job_controls.JobSpec(public_id=new_id("batch"), tenant_id=tenant_id, model=MODEL)
    batch_controls.create_batch(database, order, prefix=None, inputs=[])
    row = ledger.add_job(3)
    database.rows("UPDATE jobs SET batch_id = (SELECT id FROM batches)")
    for _ in range(3):
        assert ledger.finish(ledger.claimant().claim())
    assemble(ledger)
    batch_steps.conclude_batch(database, claim_batch(ledger), **DAYS)
    database.rows("UPDATE batches SET expires_at = now() + interval '1 hour'")
    return row


def reopen(ledger, job):
    assert report_loss(ledger.database, job, ledger.job(job).revision, None)


def find_losses(ledger, job):
    """The text of page 1, and a figure of page 2."""
    first, second, _ = ledger.pages(job)
    losses = [Loss(1, first.result_key, is_text=True), Loss(2, second.result_key, is_text=False)]
    record_losses(ledger.database, ledger.claim_stage("assemble"), losses)


def heal(ledger, job):
    reopen(ledger, job)
    find_losses(ledger, job)


def cancel_job(ledger, job):
    job_controls.cancel_job(ledger.database, job, **DAYS)


def cancel_batch(ledger, job):
    batch_controls.cancel_batch(ledger.database, batch_of(ledger).id, **DAYS)


def fail_batch(ledger, job):
    batch_steps.fail_batch(ledger.database, claim_batch(ledger), FetchFailed("No."), **DAYS)


def let_pass(ledger, minutes):
    """Workers stay alive."""
    database = ledger.database
    database.rows("UPDATE workers SET last_seen_at = now() + interval '1 hour'")
    sweep(database, lease_seconds=LEASE)
    ago = "make_interval(mins => :minutes)"
    database.rows(f"UPDATE jobs SET unserved_since = unserved_since - {ago}", minutes=minutes)
    # The sweeper's own step would count the recent start of Postgres as a gap.
    database.rows("UPDATE deployment SET steady_since = now() - interval '1 day'")
    withdrawals.end_unserved_healings(database)


def assert_only_the_losses_are_named(ledger, job):
    assemble(ledger)
    first, second, third = pages = ledger.pages(job)
    assert [page.summary.status for page in pages] == ["failed", "succeeded", "succeeded"]
    assert first.summary.error.code == second.summary.retry_error.code == "storage_failed"
    assert (second.may_heal_extras, third.may_heal_extras) == (False, True)
    assert ledger.job(job).status == "partial"
    assert ledger.job(job).retry_error.code == "storage_failed"


def test_healing_keeps_a_batchs_expiry_and_a_retry_starts_it_again(ledger, job):
    expiry = batch_of(ledger).expires_at
    reopen(ledger, job)
    assert (batch_of(ledger).status, batch_of(ledger).expires_at) == ("running", expiry)
    assemble(ledger)
    batch_steps.conclude_batch(ledger.database, claim_batch(ledger), **DAYS)
    assert (batch_of(ledger).status, batch_of(ledger).expires_at) == ("succeeded", expiry)

    retry_job(ledger.database, job, Retry(MODEL, {}, "1"))
    assert batch_of(ledger).expires_at is None


@pytest.mark.parametrize("table", ["batches", "jobs"])
def test_what_heals_still_expires(ledger, job, table):
    ledger.database.rows(f"UPDATE {table} SET expires_at = now() - interval '1 s'")
    heal(ledger, job)

    sweep(ledger.database, lease_seconds=LEASE)

    assert ledger.claim_stage("purge").job_row == job


@pytest.mark.parametrize("end", [cancel_job, cancel_batch, fail_batch])
def test_a_cancelled_healing_fails_only_the_lost_pages(ledger, job, end):
    heal(ledger, job)
    running = ledger.claimant().claim()

    end(ledger, job)

    assert not ledger.finish(running)
    assert_only_the_losses_are_named(ledger, job)


@pytest.mark.parametrize("end", [cancel_job, cancel_batch])
def test_a_healing_cancelled_before_its_losses_are_found_reads_nothing(ledger, job, end):
    reopen(ledger, job)
    end(ledger, job)

    find_losses(ledger, job)

    assert_only_the_losses_are_named(ledger, job)


def test_a_cancel_does_not_hold_for_the_next_healing(ledger, job):
    reopen(ledger, job)
    cancel_job(ledger, job)
    assemble(ledger)

    heal(ledger, job)

    assert ledger.job(job).page_counts.pending == 2


def test_a_healing_waits_for_one_unbroken_hour_without_a_worker(ledger, job):
    heal(ledger, job)
    let_pass(ledger, 50)
    worker = registry.WorkerReport("id", "name", MODEL, "sidecar", "waiting", 1, 0, 0)
    registry.report_worker(ledger.database, worker)
    let_pass(ledger, 120)
    registry.remove_worker(ledger.database, worker.id)
    let_pass(ledger, 50)
    assert ledger.job(job).page_counts.pending == 2

    let_pass(ledger, 20)

    assert_only_the_losses_are_named(ledger, job)
    assert f"no worker for {MODEL}" in ledger.pages(job)[0].summary.error.detail


def test_the_time_for_which_the_service_was_stopped_is_no_wait(ledger, job):
    heal(ledger, job)
    ledger.database.rows("UPDATE jobs SET unserved_since = now() - interval '1 day'")
    ledger.database.rows("UPDATE deployment SET swept_at = now() - interval '1 day'")

    sweep(ledger.database, lease_seconds=LEASE)

    assert ledger.job(job).page_counts.pending == 2


@pytest.mark.parametrize("end", [cancel_batch, fail_batch])
def test_a_batchs_end_withdraws_a_second_reading_and_cancels_a_first(ledger, job, end):
    retry_job(ledger.database, job, Retry(MODEL, {}, "1-2"))
    unread = ledger.add_job(1)
    ledger.database.rows("UPDATE jobs SET batch_id = (SELECT id FROM batches)")

    end(ledger, job)
    assemble(ledger)

    assert (ledger.job(job).status, ledger.job(job).retry_error.code) == ("succeeded", "cancelled")
    assert ledger.job(unread).status == "cancelled"


def test_a_batchs_cancel_judges_a_job_as_it_is_once_it_has_the_lock(ledger, job):
    """It begins while the job is at its first reading, and waits while that becomes a healing."""
    database = ledger.database
    reopen(ledger, job)
    database.rows("UPDATE jobs SET healing_from = NULL, revision = 1")
    waiters = """SELECT 1 FROM pg_stat_activity
                 WHERE datname = current_database() AND wait_event_type = 'Lock'"""

    with ThreadPoolExecutor() as threads, database.transaction() as holder:
        holder.rows("SET LOCAL idle_in_transaction_session_timeout = 0")
        holder.rows("UPDATE jobs SET healing_from = 'succeeded', revision = 2")
        cancel = threads.submit(cancel_batch, ledger, job)
        wait_until(lambda: database.row(waiters))
    cancel.result()

    assert batch_of(ledger).status == "cancelled"
    assert ledger.job(job).status == "queued"
    find_losses(ledger, job)
    assert_only_the_losses_are_named(ledger, job)
