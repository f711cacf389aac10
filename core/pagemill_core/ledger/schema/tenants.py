"""Tenants and what belongs to them alone."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text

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
    sa.UniqueConstraint("digest"),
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
