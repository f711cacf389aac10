"""The deployment, its models and its workers."""

import sqlalchemy as sa
from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, Text

from pagemill_core.ledger.schema.columns import (
    checks,
    counter,
    metadata,
    moment,
    moment_now,
    required,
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
