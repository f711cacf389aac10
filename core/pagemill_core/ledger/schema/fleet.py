"""The deployment, its models, its workers and their model servers."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

from pagemill_core.ledger.schema.columns import (
    checks,
    counter,
    metadata,
    moment,
    moment_now,
    required,
    usage_counters,
)

deployment = sa.Table(
    "deployment",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default=sa.true()),
    # Part of every object key: a second database on the same bucket sweeps only its own objects.
    required("id", Text),
    Column("secret_key_digest", LargeBinary),
    moment("swept_at"),
    moment_now("steady_since"),
    moment_now("orphan_sweep_due_at"),
    required("orphan_sweep_cursor", Text, "''"),
    # See ledger/fleet/ownership.py.
    required("bucket_standing", Text, "'undecided'"),
    Column("owner_instance", Text),
    moment("owner_since"),
    moment("owner_confirmed_at"),
    required("owner_addresses", sa.ARRAY(Text), "'{}'"),
    Column("challenged_record", LargeBinary),
    moment("restored_at"),
    moment("disk_full_until"),
    # The setting of the coordinator that swept last.
    Column("retention_days", Double),
    *checks(has_one_row="only_row"),
)

models = sa.Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    required("description", Text),
    required("weights", Text),
    required("licence", Text),
    required("takes_prompt", Boolean),
    required("context_size", Integer),
    required("reads_pages", Boolean, "true"),
    required("extracts", Boolean, "false"),
)

workers = sa.Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    required("name", Text),
    required("model", Text),
    required("sidecar", Text),
    required("state", Text),
    counter("slots"),
    counter("in_flight"),
    counter("pages_per_second", Double),
    required("drain_requested", Boolean, "false"),
    moment_now("started_at"),
    moment_now("last_seen_at"),
    *checks(state_is_known="state IN ('waiting', 'ready', 'draining')"),
)

servers = sa.Table(
    "servers",
    metadata,
    Column("model", Text, primary_key=True),
    Column("sidecar", Text, primary_key=True),
    moment_now("last_seen_at"),
    moment("ready_at"),
    # What a typical request takes, and the test page. That is null until it has been read rightly.
    Column("request_seconds", Double),
    Column("test_seconds", Double),
    # Of its latest readings: how many, how many went badly, and of those, how many of each kind
    # were of pages that another server then read well.
    counter("readings", Double),
    counter("bad_readings", Double),
    counter("failures", Double),
    counter("inventions", Double),
    moment("quarantined_at"),
    moment("returned_at"),
    # In close succession. The reason is that of the latest.
    counter("quarantines"),
    Column("fault", Text),
    Column("detail", Text),
    *checks(quarantine_has_reason="quarantined_at IS NULL OR num_nulls(fault, detail) = 0"),
)

# What each server has done since it last read the test page rightly: a row for each claim.
# Rows last about a minute, so a deleted job's are left to go with the others.
recent_readings = sa.Table(
    "recent_readings",
    metadata,
    required("job_id", BigInteger),
    required("number", Integer),
    required("fence", Integer),
    required("revision", Integer),
    required("model", Text),
    required("sidecar", Text),
    moment_now("read_at"),
    Column("result_key", Text),
    counter("attempts"),
    counter("interruptions"),
    *usage_counters(),
    # Set by a quarantine. The row then stays until its page can be read again.
    required("is_refunded", Boolean, "false"),
    required("is_invented", Boolean, "false"),
    sa.PrimaryKeyConstraint("job_id", "number", "fence"),
    sa.Index("recent_readings_of_server", "model", "sidecar", "read_at"),
)
