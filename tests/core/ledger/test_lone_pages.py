"""A job of one page ends with that page, unless a coordinator has more to do."""

from datetime import timedelta

import pytest

from pagemill_core.broker.messages import JobChanged, Ticket, stage_queue
from pagemill_core.ledger.sweep import sweep
from tests.support.ledger import LEASE

ASSEMBLY = Ticket(stage_queue("assemble"))


@pytest.mark.parametrize(("days", "kept_for"), [(7, timedelta(days=7)), (0, None)])
def test_it_ends_at_once_under_the_coordinators_retention(ledger, days, kept_for):
    sweep(ledger.database, lease_seconds=LEASE, retention_days=days)
    row = ledger.add_job(1)

    assert ledger.finish(ledger.claimant().claim()) == "job"

    job = ledger.job(row)
    assert job.status == "succeeded"
    assert (job.expires_at and job.expires_at - job.finished_at) == kept_for
    assert JobChanged(job.id, is_final=True) in ledger.messages
    assert ASSEMBLY not in ledger.messages


@pytest.mark.parametrize(
    ("days", "columns"),
    [
        (None, {}),
        (7, {"output": "s3://bucket/folder/name"}),
        (7, {"fields_schema": "{}"}),
        (7, {"options": {"exports": "pdf"}}),
    ],
)
def test_it_is_left_to_a_coordinator_that_has_more_to_do_or_to_say(ledger, days, columns):
    sweep(ledger.database, lease_seconds=LEASE, retention_days=days)
    row = ledger.add_job(1, **columns)

    assert ledger.finish(ledger.claimant().claim()) == "page"

    assert ASSEMBLY in ledger.messages
    assert ledger.claim_stage("assemble").job_row == row
