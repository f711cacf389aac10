"""The declared schema. Its constraints make impossible states unstorable."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, SmallInteger, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)


def _id() -> Column[int]:
    return Column("id", BigInteger, sa.Identity(always=True), primary_key=True)


def _required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=sa.text(default) if default else None)


def _owner(name: str, table: str) -> Column[int]:
    return Column(
        name, BigInteger, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False
    )


def _time(name: str) -> Column[datetime]:
    return Column(name, sa.DateTime(timezone=True))


def _now(name: str) -> Column[datetime]:
    return _required(name, sa.DateTime(timezone=True), "now()")


def _counter(name: str, kind: Any = Integer) -> Column[Any]:
    return _required(name, kind, "0")


def _usage() -> list[Column[Any]]:
    return [
        _counter("prompt_tokens", BigInteger),
        _counter("completion_tokens", BigInteger),
        _counter("inference_seconds", Double),
    ]


def _checks(**rules: str) -> list[sa.CheckConstraint]:
    return [sa.CheckConstraint(rule, name=name) for name, rule in rules.items()]


def _index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, postgresql_where=sa.text(where))


deployment = sa.Table(
    "deployment",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default=sa.true()),
    # Part of every object key: a second database on the same bucket sweeps only its own objects.
    _required("id", Text),
    Column("secret_key_digest", LargeBinary),
    _time("swept_at"),
    _now("steady_since"),
    _now("orphan_sweep_due_at"),
    _required("orphan_sweep_cursor", Text, "''"),
    *_checks(has_one_row="only_row"),
)

tenants = sa.Table(
    "tenants",
    metadata,
    _id(),
    _required("name", Text),
    Column("webhook_secret", LargeBinary),
    Column("previous_webhook_secret", LargeBinary),
    _time("secret_rotated_at"),
    _now("created_at"),
    sa.UniqueConstraint("name"),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("tenant_id", "tenants"),
    _required("digest", LargeBinary),
    _required("hint", Text),
    _now("created_at"),
    _time("revoked_at"),
    sa.UniqueConstraint("digest"),
)

grants = sa.Table(
    "grants",
    metadata,
    _owner("tenant_id", "tenants"),
    _required("prefix", Text),
    _required("writable", Boolean),
    sa.PrimaryKeyConstraint("tenant_id", "prefix"),
)

models = sa.Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    _required("description", Text),
    _required("weights", Text),
    _required("licence", Text),
    _required("takes_prompt", Boolean),
    _required("context_size", Integer),
)

workers = sa.Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("model", Text),
    _required("sidecar", Text),
    _required("state", Text),
    _counter("slots"),
    _counter("in_flight"),
    _counter("pages_per_second", Double),
    _required("drain_requested", Boolean, "false"),
    _now("started_at"),
    _now("last_seen_at"),
    *_checks(state_is_known="state IN ('waiting', 'ready', 'draining')"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    _id(),
    _required("public_id", Text),
    _owner("tenant_id", "tenants"),
    _required("status", Text, "'queued'"),
    _required("revision", Integer, "1"),
    # What the job needs next. Every stage but `recognise` is leased by a coordinator.
    Column("stage", Text),
    _now("stage_due_at"),
    _counter("stage_failures"),
    _counter("fence"),
    _time("lease_expires_at"),
    Column("idempotency_key", Text),
    Column("request_digest", LargeBinary),
    Column("filename", Text),
    Column("reference", Text),
    # JSON as text: jsonb would reorder the caller's keys and refuse \u0000.
    _required("metadata", Text, "'{}'"),
    _required("priority", SmallInteger),
    _required("model", Text),
    _required("options", JSONB),
    # For the pages that are still to be read; a retry may make these differ from the two above.
    _required("page_model", Text),
    _required("page_options", JSONB),
    _required("use_cache", Boolean),
    Column("page_selection", Text),
    Column("password", LargeBinary),
    Column("webhook_url", Text),
    Column("output", Text),
    Column("trace_parent", Text),
    Column("source_url", LargeBinary),
    Column("source_key", Text),
    Column("source_digest", Text),
    Column("source_bytes", BigInteger),
    Column("media_type", Text),
    Column("result_key", Text),
    Column("error_code", Text),
    Column("error_detail", Text),
    Column("pages_total", Integer),
    _counter("pages_pending"),
    _counter("pages_running"),
    _counter("pages_succeeded"),
    _counter("pages_failed"),
    _counter("pages_cancelled"),
    _counter("pages_warned"),
    _counter("pages_in_revision"),
    *_usage(),
    _counter("last_event"),
    _now("created_at"),
    _time("started_at"),
    _time("revision_started_at"),
    _time("finished_at"),
    _time("expires_at"),
    sa.UniqueConstraint("public_id"),
    *_checks(
        status_is_known=(
            "status IN ('queued', 'running', 'succeeded', 'partial', 'failed', 'cancelled')"
        ),
        stage_is_known="stage IN ('fetch', 'split', 'recognise', 'assemble', 'wind_down', 'purge')",
        final_has_time="(status IN ('queued', 'running')) = (finished_at IS NULL)",
        unfinished_has_stage=(
            "(finished_at IS NULL) = "
            "coalesce(stage IN ('fetch', 'split', 'recognise', 'assemble'), false)"
        ),
        lease_has_stage="lease_expires_at IS NULL OR coalesce(stage <> 'recognise', false)",
        failed_has_error="(status = 'failed') = (error_code IS NOT NULL)",
        success_has_result="status NOT IN ('succeeded', 'partial') OR result_key IS NOT NULL",
        success_is_whole="status <> 'succeeded' OR coalesce(pages_succeeded = pages_total, false)",
        has_source="source_key IS NOT NULL OR source_url IS NOT NULL",
        counts_add_up=(
            "coalesce(pages_total, 0) = "
            "pages_pending + pages_running + pages_succeeded + pages_failed + pages_cancelled"
        ),
        counts_are_natural=(
            "least(pages_pending, pages_running, pages_failed, pages_cancelled, pages_warned, "
            "pages_succeeded - pages_warned) >= 0"
        ),
    ),
    sa.Index("jobs_of_tenant", "tenant_id", "id"),
    _index("jobs_by_reference", "tenant_id", "reference", "id", where="reference IS NOT NULL"),
    _index(
        "jobs_by_idempotency_key",
        "tenant_id",
        "idempotency_key",
        where="idempotency_key IS NOT NULL",
        unique=True,
    ),
    _index("jobs_by_stage", "stage", "priority", "stage_due_at", where="stage IS NOT NULL"),
    _index("jobs_unfinished", "tenant_id", where="finished_at IS NULL"),
    _index("jobs_leased", "id", where="lease_expires_at IS NOT NULL"),
    _index("jobs_by_expiry", "expires_at", where="expires_at IS NOT NULL"),
    postgresql_with={"fillfactor": 70},
)

# The last term of each is always true. It leaves a claim exactly one index to use: on stale
# statistics the planner could otherwise take the other one and sort the whole backlog.
CLAIMABLE_OLDEST = "status = 'pending' AND retry_at IS NULL AND number > 0"
CLAIMABLE_SMALLEST = "status = 'pending' AND retry_at IS NULL AND job_size > 0"
SUSPECT = "interruptions >= 2"

pages = sa.Table(
    "pages",
    metadata,
    _owner("job_id", "jobs"),
    _required("number", Integer),
    # Copied from the job, so that a claim reads one index.
    _required("tenant_id", BigInteger),
    _required("model", Text),
    _required("priority", SmallInteger),
    _required("job_size", Integer),
    _required("revision", Integer),
    _required("status", Text, "'pending'"),
    _time("retry_at"),
    _counter("fence"),
    _time("lease_expires_at"),
    Column("worker", Text),
    Column("sidecar", Text),
    _counter("attempts"),
    _counter("interruptions"),
    _counter("strikes"),
    Column("result_key", Text),
    Column("cache_key", LargeBinary),
    Column("error_code", Text),
    Column("error_detail", Text),
    Column("method", Text),
    _required("warnings", ARRAY(Text), "'{}'"),
    _required("figures", ARRAY(Text), "'{}'"),
    _counter("rotation", SmallInteger),
    Column("agreement", Double),
    Column("original_size", ARRAY(Integer)),
    Column("sent_size", ARRAY(Integer)),
    *_usage(),
    _time("finished_at"),
    sa.PrimaryKeyConstraint("job_id", "number"),
    *_checks(
        status_is_known="status IN ('pending', 'running', 'succeeded', 'failed', 'cancelled')",
        final_has_time="(status IN ('pending', 'running')) = (finished_at IS NULL)",
        running_has_lease="(status = 'running') = (lease_expires_at IS NOT NULL)",
        only_pending_waits="retry_at IS NULL OR status = 'pending'",
        failed_has_error="(status = 'failed') = (error_code IS NOT NULL)",
        success_has_result="status <> 'succeeded' OR result_key IS NOT NULL",
        only_success_warns="warnings = '{}' OR status = 'succeeded'",
        cached_is_clean="cache_key IS NULL OR (status = 'succeeded' AND warnings = '{}')",
    ),
    _index(
        "pages_oldest_first",
        *("model", "tenant_id", "priority", "job_id", "number"),
        where=CLAIMABLE_OLDEST,
    ),
    _index(
        "pages_smallest_first",
        *("model", "tenant_id", "priority", "job_size", "job_id", "number"),
        where=CLAIMABLE_SMALLEST,
    ),
    _index("pages_backing_off", "retry_at", where="retry_at IS NOT NULL"),
    _index("pages_running", "sidecar", where="lease_expires_at IS NOT NULL"),
    _index(
        "pages_one_suspect_per_sidecar",
        "sidecar",
        where=f"status = 'running' AND {SUSPECT}",
        unique=True,
    ),
    _index("pages_cached", "tenant_id", "cache_key", "finished_at", where="cache_key IS NOT NULL"),
    # Claims step over dead index entries, so vacuum by count, not by share of a huge table.
    postgresql_with={
        "autovacuum_vacuum_scale_factor": 0,
        "autovacuum_vacuum_threshold": 50_000,
        "vacuum_index_cleanup": "on",
    },
)

events = sa.Table(
    "events",
    metadata,
    _owner("job_id", "jobs"),
    _required("number", Integer),
    _required("type", Text),
    Column("page", Integer),
    Column("reason", Text),
    _now("at"),
    sa.PrimaryKeyConstraint("job_id", "number"),
)

webhooks = sa.Table(
    "webhooks",
    metadata,
    _id(),
    _required("public_id", Text),
    _owner("tenant_id", "tenants"),
    _owner("job_id", "jobs"),
    _required("revision", Integer),
    _required("type", Text),
    _required("url", Text),
    _required("host", Text),
    _required("payload", Text),
    Column("trace_parent", Text),
    _required("status", Text, "'pending'"),
    Column("due_at", sa.DateTime(timezone=True), server_default=sa.text("now()")),
    _counter("failures"),
    _counter("fence"),
    _time("lease_expires_at"),
    _now("created_at"),
    sa.UniqueConstraint("job_id", "revision"),
    *_checks(
        status_is_known="status IN ('pending', 'delivered', 'failed')",
        pending_is_due="(status = 'pending') = (due_at IS NOT NULL)",
        only_pending_is_leased="lease_expires_at IS NULL OR status = 'pending'",
    ),
    _index("webhooks_due", "due_at", where="due_at IS NOT NULL"),
    _index("webhooks_leased", "id", where="lease_expires_at IS NOT NULL"),
)

webhook_attempts = sa.Table(
    "webhook_attempts",
    metadata,
    _id(),
    _owner("webhook_id", "webhooks"),
    Column("status_code", Integer),
    Column("error", Text),
    _required("seconds", Double),
    _now("at"),
    sa.Index("webhook_attempts_of_webhook", "webhook_id"),
)

# What deleted jobs had used; the usage of the others is on their rows.
retired_usage = sa.Table(
    "retired_usage",
    metadata,
    _owner("tenant_id", "tenants"),
    _required("day", sa.Date),
    _required("model", Text),
    _counter("jobs", BigInteger),
    _counter("pages_succeeded", BigInteger),
    _counter("pages_failed", BigInteger),
    *_usage(),
    sa.PrimaryKeyConstraint("tenant_id", "day", "model"),
)
