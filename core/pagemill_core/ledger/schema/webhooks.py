"""The outbox and its log."""

import sqlalchemy as sa
from sqlalchemy import Column, Double, Integer, Text

from pagemill_core.ledger.schema.batches import batches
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
from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.sealed_urls import SEALED

webhooks = sa.Table(
    "webhooks",
    metadata,
    row_id(),
    required("public_id", Text),
    owner("tenant_id", "tenants"),
    owner("job_id", "jobs", nullable=True),
    owner("batch_id", "batches", nullable=True),
    required("revision", Integer),
    required("type", Text),
    required("url", Text),
    required("host", Text),
    required("payload", Text),
    Column("trace_parent", Text),
    required("status", Text, "'pending'"),
    Column("due_at", sa.DateTime(timezone=True), server_default=sa.text("now()")),
    counter("failures"),
    counter("fence"),
    moment("lease_expires_at"),
    moment_now("created_at"),
    sa.UniqueConstraint("job_id", "revision"),
    sa.UniqueConstraint("batch_id", "revision"),
    *checks(
        has_one_subject="num_nonnulls(job_id, batch_id) = 1",
        status_is_known="status IN ('pending', 'delivered', 'failed')",
        pending_is_due="(status = 'pending') = (due_at IS NOT NULL)",
        only_pending_is_leased="lease_expires_at IS NULL OR status = 'pending'",
    ),
    partial_index("webhooks_due", "due_at", where="due_at IS NOT NULL"),
    partial_index("webhooks_leased", "id", where="lease_expires_at IS NOT NULL"),
)

webhook_attempts = sa.Table(
    "webhook_attempts",
    metadata,
    row_id(),
    owner("webhook_id", "webhooks"),
    Column("status_code", Integer),
    Column("error", Text),
    required("seconds", Double),
    moment_now("at"),
    sa.Index("webhook_attempts_of_webhook", "webhook_id"),
)

# Each column of webhook URLs, and whether it holds one that is not sealed yet.
IS_CLEAR = {
    url: ~sa.func.starts_with(url, sa.literal(SEALED, literal_execute=True))
    for url in (jobs.c.webhook_url, batches.c.webhook_url, webhooks.c.url)
}
for url, is_clear in IS_CLEAR.items():
    sa.Index(f"{url.table}_with_clear_url", url.table.c.id, postgresql_where=is_clear)
