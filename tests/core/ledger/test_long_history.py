"""What is read grows with neither finished jobs nor waiting pages. `bench.history` has times."""

from contextlib import closing

import pytest

from pagemill_core.ledger import migration
from pagemill_core.ledger.batches.batch_reads import find_batch
from pagemill_core.ledger.jobs import deletion, job_reads
from pagemill_core.ledger.sweep import sweep
from pagemill_core.ledger.tenants import accounts
from pagemill_core.ledger.tenants.tallies import fold_tallies
from pagemill_core.ledger.tenants.usage import usage_by_model
from pagemill_core.postgres.database import Database
from tests.support.deployment import create_database
from tests.support.history import add_batch, add_finished_jobs
from tests.support.ledger import Ledger, migrated_database

HISTORY = 3000


@pytest.fixture(scope="module")
def history(servers):
    """On one connection, which keeps generic plans as a busy one does."""
    with closing(Database(migrated_database(servers), connections=1)) as database:
        small, large = (accounts.ensure_tenant(database, name) for name in ("small", "large"))
        add_finished_jobs(database, small, 3)
        add_finished_jobs(database, large, 3, reference="rare")
        add_finished_jobs(database, large, 3, batch=add_batch(database, large, "batch_rare"))
        common = {"reference": "common", "batch": add_batch(database, large, "batch_common")}
        add_finished_jobs(database, large, 3, status="failed", **common)
        add_finished_jobs(database, large, HISTORY, **common)
        database.rows("UPDATE jobs SET pages_warned = 1 WHERE id IN (1, 4, 7, 20, 1000)")
        fold_tallies(database)
        database.rows("VACUUM ANALYZE")
        database.rows("SET plan_cache_mode = force_generic_plan")
        yield database, {"small": small, "large": large}


def read_by(database, request, table="jobs"):
    def so_far():
        database.rows("SELECT pg_stat_force_next_flush()")
        return database.one(
            """SELECT seq_tup_read + idx_tup_fetch AS read FROM pg_stat_user_tables
               WHERE relname = :table""",
            table=table,
        ).read

    before = so_far()
    return request(), so_far() - before


@pytest.mark.parametrize(
    ("tenant", "filters", "length"),
    [
        ("small", {}, 3),
        ("small", {"batch": "batch_common"}, 0),
        ("large", {}, 10),
        ("large", {"status": "succeeded"}, 10),
        ("large", {"status": "failed"}, 3),
        ("large", {"status": "running"}, 0),
        ("large", {"reference": "common"}, 10),
        ("large", {"reference": "rare"}, 3),
        ("large", {"reference": "rare", "status": "succeeded"}, 3),
        ("large", {"reference": "common", "status": "failed"}, 3),
        ("large", {"batch": "batch_common"}, 10),
        ("large", {"batch": "batch_rare"}, 3),
        ("large", {"batch": "batch_rare", "reference": "common"}, 0),
        ("large", {"batch": "batch_common", "status": "failed"}, 3),
        ("large", {"before": 10}, 6),
        ("small", {"warned": True}, 1),
        ("large", {"warned": True}, 4),
        ("large", {"warned": False}, 10),
        ("large", {"warned": True, "status": "succeeded"}, 4),
        ("large", {"warned": True, "reference": "common"}, 2),
        ("large", {"warned": True, "reference": "common", "status": "succeeded"}, 2),
        ("large", {"warned": True, "batch": "batch_common"}, 2),
        ("large", {"warned": True, "batch": "batch_common", "status": "succeeded"}, 2),
    ],
)
def test_a_listing_reads_only_the_jobs_that_it_shows(history, tenant, filters, length):
    database, tenant_ids = history
    which = job_reads.JobFilter(**{k: v for k, v in filters.items() if k != "before"})
    chosen = {"which": which, "before": filters.get("before")}

    listed, read = read_by(
        database, lambda: job_reads.list_jobs(database, tenant_ids[tenant], limit=10, **chosen)
    )

    rows = [stored.row for stored in listed]
    assert (len(rows), rows) == (length, sorted(rows, reverse=True))
    assert read <= 20


def test_usage_reads_no_finished_job(history):
    database, tenant_ids = history

    (used,), read = read_by(
        database,
        lambda: usage_by_model(database, tenant_id=tenant_ids["large"], since=None, until=None),
    )

    assert (used.jobs, used.pages_failed, used.prompt_tokens) == (HISTORY + 9, 3, 10 * used.jobs)
    assert read <= 20


def test_a_batchs_counts_read_no_finished_job(history):
    database, tenant_ids = history

    stored, read = read_by(
        database, lambda: find_batch(database, tenant_ids["large"], "batch_common")
    )

    assert (stored.batch.job_counts.succeeded, stored.batch.page_counts.failed) == (HISTORY, 3)
    assert read <= 20


@pytest.mark.parametrize("statistics", ["SELECT 1", "ANALYZE"], ids=["missing", "fresh"])
def test_a_claim_and_a_finish_read_no_other_waiting_page(servers, statistics):
    with Ledger(migrated_database(servers)) as ledger:
        for tenant in ("one", "other"):
            ledger.add_job(HISTORY, tenant)
        # The pool hands out its latest connection, so this is the only one.
        ledger.database.rows(statistics)
        ledger.database.rows("SET plan_cache_mode = force_generic_plan")
        claimant = ledger.claimant()

        def two_laps():
            return [ledger.finish(claimant.claim()) for _ in range(5)]

        finished, read = read_by(ledger.database, two_laps, "pages")

    assert all(finished)
    assert 5 <= read <= 50


def test_a_sweep_reads_neither_the_finished_jobs_nor_all_that_wait(servers):
    with Ledger(migrated_database(servers)) as ledger:
        database = ledger.database
        add_finished_jobs(database, accounts.ensure_tenant(database, "acme"), 2 * HISTORY)
        database.rows(
            """UPDATE jobs SET status = 'queued', stage = 'split', finished_at = NULL,
                   pages_total = NULL, pages_succeeded = 0 WHERE mod(id, 2) = 0"""
        )
        database.rows("ANALYZE")

        def one_sweep():
            sweep(database, lease_seconds=0)
            # Its steps ran on the second connection.
            with database.session():
                database.rows("SELECT pg_stat_force_next_flush()")

        # Postgres may change to a generic plan at a statement's sixth prepared run.
        read = [read_by(database, one_sweep)[1] for _ in range(8)]

    assert all(16 <= jobs <= 50 for jobs in read), read


def test_what_was_used_before_the_upgrade_still_counts_and_outlasts_its_jobs(servers):
    with closing(Database(create_database(servers))) as database:
        migration.migrate(database, "0002")
        tenant_id = database.one("INSERT INTO tenants (name) VALUES ('acme') RETURNING id").id
        add_finished_jobs(database, tenant_id, 4, batch=add_batch(database, tenant_id, "batch_1"))
        database.rows(
            """INSERT INTO retired_usage (tenant_id, day, model, jobs, prompt_tokens)
               VALUES (:tenant, '2020-01-01', 'cpu', 3, 7)""",
            tenant=tenant_id,
        )

        migration.migrate(database)
        deletion.delete_job(database, 1)
        fold_tallies(database)

        (used,) = usage_by_model(database, tenant_id=None, since=None, until=None)
        assert (used.jobs, used.pages_succeeded, used.prompt_tokens) == (7, 4, 47)
        assert find_batch(database, tenant_id, "batch_1").batch.job_counts.succeeded == 3
