"""Pages, the unit of durable work, and their previews."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, SmallInteger, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from pagemill_core.ledger.schema.columns import (
    checks,
    counter,
    metadata,
    moment,
    owner,
    partial_index,
    required,
    usage_counters,
)

pages = sa.Table(
    "pages",
    metadata,
    owner("job_id", "jobs"),
    required("number", Integer),
    # Copied from the job, so that a claim reads one index.
    required("tenant_id", BigInteger),
    required("model", Text),
    required("priority", SmallInteger),
    required("job_size", Integer),
    required("revision", Integer),
    required("status", Text, "'pending'"),
    moment("retry_at"),
    counter("fence"),
    moment("lease_expires_at"),
    Column("worker", Text),
    Column("sidecar", Text),
    counter("attempts"),
    counter("interruptions"),
    counter("strikes"),
    Column("result_key", Text),
    Column("cache_key", LargeBinary),
    Column("error_code", Text),
    Column("error_detail", Text),
    Column("method", Text),
    required("warnings", ARRAY(Text), "'{}'"),
    required("figures", ARRAY(Text), "'{}'"),
    counter("rotation", SmallInteger),
    Column("agreement", Double),
    Column("original_size", ARRAY(Integer)),
    Column("sent_size", ARRAY(Integer)),
    *usage_counters(),
    moment("finished_at"),
    # Those of the retry that read it; null for the options of the job's submission.
    Column("options", JSONB),
    # While a succeeded page is read again: the columns to put back unless that succeeds.
    Column("earlier", JSONB),
    # Why they were put back.
    Column("retry_error_code", Text),
    Column("retry_error_detail", Text),
    # While this equals `result_key`, the text is lost. That key keeps its remains from the sweep.
    Column("lost_key", Text),
    counter("losses"),
    Column("checked_by", Text),
    Column("confidence", Double),
    # The sidecar on which its last attempt went badly. Until then, that one takes it last.
    Column("failed_on", Text),
    moment("avoid_until"),
    # While `earlier` holds a reading that may be bettered: see ledger/pages/rereading.py.
    Column("rereading", JSONB),
    moment("fallback_since"),
    # Inside a container: its file's name; and that file's indexes, then its own number there.
    Column("part", Text),
    Column("member", ARRAY(Integer)),
    # It needs no model, so a coordinator claims it.
    required("is_native", Boolean, "false"),
    sa.PrimaryKeyConstraint("job_id", "number"),
    *checks(
        status_is_known="status IN ('pending', 'running', 'succeeded', 'failed', 'cancelled')",
        final_has_time="(status IN ('pending', 'running')) = (finished_at IS NULL)",
        running_has_lease="(status = 'running') = (lease_expires_at IS NOT NULL)",
        only_pending_waits="retry_at IS NULL OR status = 'pending'",
        failed_has_error="(status = 'failed') = (error_code IS NOT NULL)",
        success_has_result="status <> 'succeeded' OR result_key IS NOT NULL",
        only_success_warns="warnings = '{}' OR status = 'succeeded'",
        cached_is_clean="cache_key IS NULL OR (status = 'succeeded' AND warnings = '{}')",
    ),
    # The last term of these two is always true. It leaves a claim exactly one index to use: on
    # stale statistics the planner could otherwise take the other one and sort the whole backlog.
    partial_index(
        "pages_oldest_first",
        *("model", "tenant_id", "priority", "job_id", "number"),
        where="status = 'pending' AND retry_at IS NULL AND number > 0",
    ),
    partial_index(
        "pages_smallest_first",
        *("model", "tenant_id", "priority", "job_size", "job_id", "number"),
        where="status = 'pending' AND retry_at IS NULL AND job_size > 0",
    ),
    partial_index(
        "pages_native",
        *("priority", "job_size", "job_id", "number"),
        where="is_native AND status = 'pending' AND retry_at IS NULL",
    ),
    partial_index("pages_backing_off", "retry_at", where="retry_at IS NOT NULL"),
    partial_index("pages_running", "sidecar", where="lease_expires_at IS NOT NULL"),
    partial_index(
        "pages_one_suspect_per_sidecar",
        "sidecar",
        where="status = 'running' AND interruptions >= 2",
        unique=True,
    ),
    partial_index(
        "pages_cached", "tenant_id", "cache_key", "finished_at", where="cache_key IS NOT NULL"
    ),
    partial_index("pages_kept", "job_id", "number", where="retry_error_code IS NOT NULL"),
    partial_index(
        "pages_awaiting_fallback",
        *("model", "job_id"),
        where="fallback_since IS NOT NULL AND finished_at IS NULL",
    ),
    # Claims step over dead index entries, so vacuum by count, not by share of a huge table.
    postgresql_with={
        "autovacuum_vacuum_scale_factor": 0,
        "autovacuum_vacuum_threshold": 50_000,
        "vacuum_index_cleanup": "on",
    },
)

previews = sa.Table(
    "previews",
    metadata,
    owner("job_id", "jobs"),
    required("number", Integer),
    # Null asks the renderer to detect it, for a page that has not been read yet.
    Column("rotation", SmallInteger),
    counter("fence"),
    # A claim moves this one lease ahead; a result clears it.
    moment("due_at"),
    Column("image_key", Text),
    Column("error_detail", Text),
    Column("image_digest", Text),
    sa.PrimaryKeyConstraint("job_id", "number"),
    *checks(has_one_state="num_nonnulls(due_at, image_key, error_detail) = 1"),
    partial_index("previews_due", "due_at", where="due_at IS NOT NULL"),
)
