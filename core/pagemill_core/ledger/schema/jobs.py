"""Jobs and their events."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, SmallInteger, Text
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
    usage_counters,
)
from pagemill_core.storage.sources import LARGE_SOURCE_BYTES

STATUS_CHECKS = {
    "status_is_known": (
        "status IN ('queued', 'running', 'succeeded', 'partial', 'failed', 'cancelled')"
    ),
    "final_has_time": "(status IN ('queued', 'running')) = (finished_at IS NULL)",
    "failed_has_error": "(status = 'failed') = (error_code IS NOT NULL)",
}


def job_settings() -> list[Column[Any]]:
    """What a submission chose. A batch keeps the same, for the jobs that it makes."""
    return [
        Column("reference", Text),
        # JSON as text: jsonb would reorder the caller's keys and refuse \u0000.
        required("metadata", Text, "'{}'"),
        required("priority", SmallInteger),
        required("model", Text),
        required("options", JSONB),
        # For the pages still to be read; a retry may make these differ from the two above.
        required("page_model", Text),
        required("page_options", JSONB),
        required("use_cache", Boolean),
        Column("page_selection", Text),
        Column("password", LargeBinary),
        Column("webhook_url", Text),
        Column("output", Text),
        Column("trace_parent", Text),
    ]


_IS_WARNED = "pages_warned > 0 OR fields_warned > 0"

jobs = sa.Table(
    "jobs",
    metadata,
    row_id(),
    required("public_id", Text),
    owner("tenant_id", "tenants"),
    Column("batch_id", BigInteger, sa.ForeignKey("batches.id")),
    required("status", Text, "'queued'"),
    required("revision", Integer, "1"),
    # What the job needs next. A worker leases `extract`, and a coordinator all but `recognise`.
    Column("stage", Text),
    moment_now("stage_due_at"),
    counter("stage_failures"),
    counter("fence"),
    moment("lease_expires_at"),
    Column("idempotency_key", Text),
    Column("request_digest", LargeBinary),
    Column("filename", Text),
    *job_settings(),
    Column("source_url", LargeBinary),
    Column("source_key", Text),
    Column("source_digest", Text),
    Column("source_bytes", BigInteger),
    Column("media_type", Text),
    Column("result_key", Text),
    Column("error_code", Text),
    Column("error_detail", Text),
    Column("pages_total", Integer),
    counter("pages_pending"),
    counter("pages_running"),
    counter("pages_succeeded"),
    counter("pages_failed"),
    counter("pages_cancelled"),
    counter("pages_warned"),
    counter("pages_in_revision"),
    *usage_counters(),
    counter("last_event"),
    moment_now("created_at"),
    moment("started_at"),
    moment("revision_started_at"),
    moment("finished_at"),
    moment("expires_at"),
    # The size and SHA-256 of each result object, by its key.
    Column("result_checksums", JSONB),
    # What last kept the job from going on: `stage`, and the `code` and `detail` of `waiting_for`.
    Column("setback", JSONB),
    # The final status that it had when a lost object reopened it; null at other times.
    Column("healing_from", Text),
    counter("healings"),
    # Of the latest healing: it reads no more pages; since when its model has had no worker.
    required("is_healing_cancelled", Boolean, "false"),
    moment("unserved_since"),
    required("needs_model", Boolean, "true"),
    # The `error` and the `findings` of the searchable PDF that lies beside the result.
    Column("pdf_export", JSONB),
    # The option `schema`. As text, because the order of its properties counts.
    Column("fields_schema", Text),
    Column("extraction_model", Text),
    counter("extraction_attempts"),
    Column("extraction_error", JSONB),
    Column("fields_key", Text),
    # A digest of the pages on which the latest extraction ended, well or badly.
    Column("fields_made_from", Text),
    counter("fields_warned"),
    # Of a final job: `pages_by_method`, from a trigger.
    Column("methods", JSONB),
    sa.UniqueConstraint("public_id"),
    *checks(
        **STATUS_CHECKS,
        stage_is_known=(
            "stage IN ('fetch', 'split', 'recognise', 'extract', 'assemble', 'wind_down', 'purge')"
        ),
        unfinished_has_stage=(
            "(finished_at IS NULL) = "
            "coalesce(stage IN ('fetch', 'split', 'recognise', 'extract', 'assemble'), false)"
        ),
        lease_has_stage="lease_expires_at IS NULL OR coalesce(stage <> 'recognise', false)",
        # Jobs of a few pages that were stored at schema 0002 have none, and are read from pages.
        success_has_result=(
            "status NOT IN ('succeeded', 'partial') OR result_key IS NOT NULL "
            "OR coalesce(pages_total <= 8, false)"
        ),
        partial_is_mixed="status <> 'partial' OR pages_succeeded BETWEEN 1 AND pages_total - 1",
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
    partial_index("jobs_of_batch", "batch_id", "id", where="batch_id IS NOT NULL"),
    sa.Index("jobs_of_tenant", "tenant_id", "id"),
    partial_index(
        "jobs_by_reference", "tenant_id", "reference", "id", where="reference IS NOT NULL"
    ),
    sa.Index("jobs_by_status", "tenant_id", "status", "id"),
    partial_index(
        "jobs_by_reference_and_status",
        *("tenant_id", "reference", "status", "id"),
        where="reference IS NOT NULL",
    ),
    partial_index(
        "jobs_by_batch_and_status", "batch_id", "status", "id", where="batch_id IS NOT NULL"
    ),
    partial_index(
        "jobs_by_idempotency_key",
        "tenant_id",
        "idempotency_key",
        where="idempotency_key IS NOT NULL",
        unique=True,
    ),
    partial_index("jobs_warned", "tenant_id", "id", where=_IS_WARNED),
    partial_index("jobs_warned_by_status", "tenant_id", "status", "id", where=_IS_WARNED),
    partial_index("jobs_warned_by_reference", "tenant_id", "reference", "id", where=_IS_WARNED),
    partial_index("jobs_warned_of_batch", "batch_id", "id", where=_IS_WARNED),
    partial_index("jobs_by_stage", "stage", "priority", "stage_due_at", where="stage IS NOT NULL"),
    partial_index(
        "jobs_to_extract", "extraction_model", "priority", "stage_due_at", where="stage = 'extract'"
    ),
    partial_index("jobs_unfinished", "tenant_id", "batch_id", where="finished_at IS NULL"),
    partial_index("jobs_leased", "id", where="lease_expires_at IS NOT NULL"),
    partial_index("jobs_by_expiry", "expires_at", where="expires_at IS NOT NULL"),
    postgresql_with={"fillfactor": 70},
)

# A partial index serves only a statement that spells its condition out, with no parameter.
HAS_LARGE_SOURCE = jobs.c.source_bytes > sa.literal(LARGE_SOURCE_BYTES, literal_execute=True)
sa.Index("jobs_by_large_source", jobs.c.source_digest, postgresql_where=HAS_LARGE_SOURCE)
IS_WARNED = sa.literal_column(f"({_IS_WARNED})", Boolean)

events = sa.Table(
    "events",
    metadata,
    owner("job_id", "jobs"),
    required("number", Integer),
    required("type", Text),
    Column("page", Integer),
    Column("reason", Text),
    moment_now("at"),
    sa.PrimaryKeyConstraint("job_id", "number"),
)
