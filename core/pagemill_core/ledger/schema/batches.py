"""Batches, and the inputs that they turn into jobs."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text
from sqlalchemy.dialects.postgresql import JSONB

from pagemill_core.ledger.schema.columns import (
    checks,
    counter,
    metadata,
    moment,
    moment_now,
    owner,
    partial_index,
    required,
    row_id,
)
from pagemill_core.ledger.schema.jobs import STATUS_CHECKS, job_settings

batches = sa.Table(
    "batches",
    metadata,
    row_id(),
    required("public_id", Text),
    owner("tenant_id", "tenants"),
    required("status", Text, "'queued'"),
    required("revision", Integer, "1"),
    required("is_deleted", Boolean, "false"),
    # When a coordinator should next look at it. A claim moves this one lease ahead.
    Column("due_at", sa.DateTime(timezone=True), server_default=sa.text("now()")),
    counter("fence"),
    Column("idempotency_key", Text),
    Column("request_digest", LargeBinary),
    Column("prefix", Text),
    # The last key listed; null once all inputs are known.
    Column("listing_cursor", Text),
    # The last job that a retry has looked at; null once it has seen them all.
    Column("retry_cursor", BigInteger),
    counter("inputs_total"),
    counter("inputs_waiting"),
    counter("inputs_skipped"),
    *job_settings(),
    Column("error_code", Text),
    Column("error_detail", Text),
    moment_now("created_at"),
    moment("finished_at"),
    moment("expires_at"),
    # Why the last step could not go on, as a Reason.
    Column("setback", JSONB),
    counter("listing_failures"),
    Column("fields_schema", Text),
    Column("extraction_model", Text),
    sa.UniqueConstraint("public_id"),
    sa.UniqueConstraint("tenant_id", "idempotency_key"),
    *checks(
        **STATUS_CHECKS,
        work_is_due="(finished_at IS NULL OR is_deleted) = (due_at IS NOT NULL)",
        counts_add_up="least(inputs_waiting, inputs_total - inputs_waiting - inputs_skipped) >= 0",
    ),
    sa.Index("batches_of_tenant", "tenant_id", "id"),
    sa.Index("batches_by_status", "tenant_id", "status", "id"),
    partial_index("batches_due", "due_at", where="due_at IS NOT NULL"),
    partial_index("batches_by_expiry", "expires_at", where="expires_at IS NOT NULL"),
)

# An input leaves this table when it becomes a job or is skipped.
batch_inputs = sa.Table(
    "batch_inputs",
    metadata,
    row_id(),
    owner("batch_id", "batches"),
    required("name", Text),
    required("source_url", LargeBinary),
    sa.Index("batch_inputs_of_batch", "batch_id", "id"),
)

batch_skips = sa.Table(
    "batch_skips",
    metadata,
    row_id(),
    owner("batch_id", "batches"),
    required("name", Text),
    required("code", Text),
    required("detail", Text),
    sa.Index("batch_skips_of_batch", "batch_id", "id"),
)
