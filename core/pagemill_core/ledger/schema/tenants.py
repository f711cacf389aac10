"""Tenants and what belongs to them alone."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text
from sqlalchemy.dialects.postgresql import JSONB

from pagemill_core.ledger.schema.columns import (
    counter,
    metadata,
    moment,
    moment_now,
    owner,
    required,
    row_id,
    usage_counters,
)

tenants = sa.Table(
    "tenants",
    metadata,
    row_id(),
    required("name", Text),
    Column("webhook_secret", LargeBinary),
    Column("previous_webhook_secret", LargeBinary),
    moment("secret_rotated_at"),
    moment_now("created_at"),
    # Null leaves these to the deployment's settings.
    Column("max_waiting_pages", Integer),
    Column("max_running_pages", Integer),
    Column("retention_days", Double),
    sa.UniqueConstraint("name"),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    owner("tenant_id", "tenants"),
    required("digest", LargeBinary),
    required("hint", Text),
    moment_now("created_at"),
    moment("revoked_at"),
    Column("name", Text),
    required("scope", Text, "'all'"),
    moment("expires_at"),
    sa.UniqueConstraint("digest"),
)

upload_tokens = sa.Table(
    "upload_tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key_id", Text, sa.ForeignKey("api_keys.id", ondelete="CASCADE"), nullable=False),
    required("digest", LargeBinary),
    # Sealed, as they may hold a password or a webhook's URL.
    required("options", LargeBinary),
    Column("max_bytes", BigInteger),
    required("expires_at", sa.DateTime(timezone=True)),
    Column("job", Text),
    sa.UniqueConstraint("digest"),
    sa.Index("upload_tokens_by_expiry", "expires_at"),
)

operator_actions = sa.Table(
    "operator_actions", metadata, row_id(), moment_now("at"), required("facts", JSONB)
)

grants = sa.Table(
    "grants",
    metadata,
    owner("tenant_id", "tenants"),
    required("prefix", Text),
    required("writable", Boolean),
    sa.PrimaryKeyConstraint("tenant_id", "prefix"),
)

# Not read: `usage_tallies` has it all. The last release writes it during a rolling upgrade.
retired_usage = sa.Table(
    "retired_usage",
    metadata,
    owner("tenant_id", "tenants"),
    required("day", sa.Date),
    required("model", Text),
    counter("jobs", BigInteger),
    counter("pages_succeeded", BigInteger),
    counter("pages_failed", BigInteger),
    *usage_counters(),
    sa.PrimaryKeyConstraint("tenant_id", "day", "model"),
)
