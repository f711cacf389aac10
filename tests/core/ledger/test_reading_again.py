"""A retry that comes to nothing costs no reading, and each model is charged for its own work."""

import pytest

from pagemill_core.errors import Truncated
from pagemill_core.ledger.jobs import deletion, job_controls, stages
from pagemill_core.ledger.jobs.retries import Retry, retry_job
from pagemill_core.ledger.pages import leases, transitions
from pagemill_core.ledger.tenants.tallies import fold_tallies
from pagemill_core.ledger.tenants.usage import usage_by_model
from pagemill_core.resources import Usage
from tests.support.ledger import MODEL

OTHER = "other"


def read(ledger, model, tokens=0, **record):
    claim = ledger.claimant(model=model).claim()
    assert ledger.finish(claim, usage=Usage(prompt_tokens=tokens), **record)


def assemble(ledger):
    claim = ledger.claim_stage("assemble")
    status = "succeeded" if claim.pages_succeeded == claim.pages_total else "partial"
    assert stages.conclude(
        ledger.database, claim, status, error=None, result_key=None, retention_days=1
    )


def usage(ledger):
    rows = usage_by_model(ledger.database, tenant_id=None, since=None, until=None)
    return {r.model: (r.jobs, r.pages_succeeded, r.pages_failed, r.prompt_tokens) for r in rows}


@pytest.fixture
def job(ledger):
    """Three pages that succeeded, the first with a warning."""
    row = ledger.add_job(3)
    for warnings in (["disagrees"], [], []):
        checks = {"warnings": warnings, "checked_by": "sample", "confidence": 0.75}
        read(ledger, MODEL, 10, attempts=2, cache_key=b"key", **checks)
    assemble(ledger)
    return row


def as_read(ledger, job):
    return [
        (page.result_key, page.summary.model_dump(exclude={"retry_error", "usage"}))
        for page in ledger.pages(job)
    ]


def cancel(ledger, job):
    ledger.claimant(model=OTHER).claim()
    job_controls.cancel_job(ledger.database, job, retention_days=1)


def fail(ledger, job):
    for _ in range(3):
        read(ledger, OTHER, error=Truncated("Cut off."))


def lose_every_worker(ledger, job):
    ledger.database.rows(f"UPDATE pages SET interruptions = {leases.INTERRUPTIONS_TO_FAIL - 1}")
    for _ in range(3):
        ledger.expire(ledger.claimant(model=OTHER).claim())


@pytest.mark.parametrize(
    ("ending", "code"),
    [(cancel, "cancelled"), (fail, "truncated"), (lose_every_worker, "interrupted")],
)
def test_an_earlier_reading_stands_and_the_job_says_why(ledger, job, ending, code):
    before, counts = as_read(ledger, job), ledger.job(job).page_counts
    retry_job(ledger.database, job, Retry(OTHER, {}, "1-3"))

    ending(ledger, job)
    assemble(ledger)

    after = ledger.job(job)
    assert (after.status, after.page_counts, as_read(ledger, job)) == ("succeeded", counts, before)
    assert after.retry_error.code == code
    assert after.retry_error.detail.startswith("3 pages keep their earlier reading.")
    assert {page.summary.retry_error.code for page in ledger.pages(job)} == {code}
    assert (ledger.events(job)[-2].type, ledger.events(job)[-2].reason) == ("page.succeeded", code)
    assert usage(ledger) == {MODEL: (1, 3, 0, 30)}


def test_a_later_retry_that_succeeds_clears_the_error(ledger, job):
    for record in ({"error": Truncated("Cut off.")}, {}):
        retry_job(ledger.database, job, Retry(MODEL, {}, "2"))
        read(ledger, MODEL, **record)
        assemble(ledger)

    assert ledger.job(job).retry_error is None
    assert not any(page.summary.retry_error for page in ledger.pages(job))


def test_each_model_counts_its_own_tokens_and_the_pages_that_it_holds(ledger, job):
    retry_job(ledger.database, job, Retry(OTHER, {}, "1-2"))
    read(ledger, OTHER, 100)
    assert usage(ledger) == {MODEL: (1, 1, 0, 30), OTHER: (0, 1, 0, 100)}

    read(ledger, OTHER, 200, error=Truncated("Cut off."))
    assemble(ledger)
    assert usage(ledger) == {MODEL: (1, 2, 0, 30), OTHER: (0, 1, 0, 300)}

    retry_job(ledger.database, job, Retry(MODEL, {}, "1"))
    read(ledger, MODEL, 5)
    deletion.delete_job(ledger.database, job)
    fold_tallies(ledger.database)
    assert usage(ledger) == {MODEL: (1, 3, 0, 35), OTHER: (0, 0, 0, 300)}


def test_how_a_page_was_checked_is_kept_with_it_and_with_its_cached_copies(ledger, job):
    ledger.add_job(1)

    copy = transitions.find_cached(ledger.database, ledger.claimant().claim(), b"key")

    checked = [copy, *(page.summary for page in ledger.pages(job))]
    assert {(each.checked_by, each.confidence) for each in checked} == {("sample", 0.75)}
