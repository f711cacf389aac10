"""Running sums over final jobs, so that usage and a batch's counts cost the same at any size.

The migrations' triggers write them, so no transition can leave them out. A trigger appends a
row with the difference, which locks nothing. The sweeper folds those rows into one for each key.
"""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Text

from pagemill_core.ledger.schema.columns import (
    counter,
    metadata,
    owner,
    partial_index,
    required,
    row_id,
    usage_counters,
)

usage_tallies = sa.Table(
    "usage_tallies",
    metadata,
    row_id(),
    owner("tenant_id", "tenants"),
    required("day", sa.Date),
    required("model", Text),
    required("is_folded", Boolean, "false"),
    counter("jobs", BigInteger),
    counter("pages_succeeded", BigInteger),
    counter("pages_failed", BigInteger),
    *usage_counters(),
    required("method", Text, "'model'"),
    sa.Index("usage_tallies_of_tenant", "tenant_id", "day", "model"),
    partial_index("usage_tallies_unfolded", "id", where="NOT is_folded"),
)

batch_tallies = sa.Table(
    "batch_tallies",
    metadata,
    row_id(),
    # No foreign key: checking it would lock the batch after its job.
    required("batch_id", BigInteger),
    required("status", Text),
    required("is_folded", Boolean, "false"),
    counter("jobs", BigInteger),
    counter("pages_total", BigInteger),
    counter("pages_succeeded", BigInteger),
    counter("pages_failed", BigInteger),
    counter("pages_warned", BigInteger),
    *usage_counters(),
    sa.Index("batch_tallies_of_batch", "batch_id", "status"),
    partial_index("batch_tallies_unfolded", "id", where="NOT is_folded"),
)
