"""The ledger: tenants, batches, jobs, pages, events and webhooks."""

from alembic import op

revision = "0001"
down_revision = None

SCHEMA = """
CREATE TABLE deployment (
    only_row BOOLEAN DEFAULT true NOT NULL,
    id TEXT NOT NULL,
    secret_key_digest BYTEA,
    swept_at TIMESTAMPTZ,
    steady_since TIMESTAMPTZ DEFAULT now() NOT NULL,
    orphan_sweep_due_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    orphan_sweep_cursor TEXT DEFAULT '' NOT NULL,
    CONSTRAINT deployment_pkey PRIMARY KEY (only_row),
    CONSTRAINT deployment_has_one_row CHECK (only_row)
);

CREATE TABLE models (
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    weights TEXT NOT NULL,
    licence TEXT NOT NULL,
    takes_prompt BOOLEAN NOT NULL,
    context_size INTEGER NOT NULL,
    CONSTRAINT models_pkey PRIMARY KEY (name)
);

CREATE TABLE tenants (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    name TEXT NOT NULL,
    webhook_secret BYTEA,
    previous_webhook_secret BYTEA,
    secret_rotated_at TIMESTAMPTZ,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT tenants_pkey PRIMARY KEY (id),
    CONSTRAINT tenants_name_key UNIQUE (name)
);

CREATE TABLE workers (
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    model TEXT NOT NULL,
    sidecar TEXT NOT NULL,
    state TEXT NOT NULL,
    slots INTEGER DEFAULT 0 NOT NULL,
    in_flight INTEGER DEFAULT 0 NOT NULL,
    pages_per_second DOUBLE PRECISION DEFAULT 0 NOT NULL,
    drain_requested BOOLEAN DEFAULT false NOT NULL,
    started_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    last_seen_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT workers_pkey PRIMARY KEY (id),
    CONSTRAINT workers_state_is_known CHECK (state IN ('waiting', 'ready', 'draining'))
);

CREATE TABLE api_keys (
    id TEXT NOT NULL,
    tenant_id BIGINT NOT NULL,
    digest BYTEA NOT NULL,
    hint TEXT NOT NULL,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    revoked_at TIMESTAMPTZ,
    CONSTRAINT api_keys_pkey PRIMARY KEY (id),
    CONSTRAINT api_keys_digest_key UNIQUE (digest),
    CONSTRAINT api_keys_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id) ON DELETE
        CASCADE
);

CREATE TABLE batches (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    public_id TEXT NOT NULL,
    tenant_id BIGINT NOT NULL,
    status TEXT DEFAULT 'queued' NOT NULL,
    revision INTEGER DEFAULT 1 NOT NULL,
    is_deleted BOOLEAN DEFAULT false NOT NULL,
    due_at TIMESTAMPTZ DEFAULT now(),
    fence INTEGER DEFAULT 0 NOT NULL,
    idempotency_key TEXT,
    request_digest BYTEA,
    prefix TEXT,
    listing_cursor TEXT,
    retry_cursor BIGINT,
    inputs_total INTEGER DEFAULT 0 NOT NULL,
    inputs_waiting INTEGER DEFAULT 0 NOT NULL,
    inputs_skipped INTEGER DEFAULT 0 NOT NULL,
    reference TEXT,
    metadata TEXT DEFAULT '{}' NOT NULL,
    priority SMALLINT NOT NULL,
    model TEXT NOT NULL,
    options JSONB NOT NULL,
    page_model TEXT NOT NULL,
    page_options JSONB NOT NULL,
    use_cache BOOLEAN NOT NULL,
    page_selection TEXT,
    password BYTEA,
    webhook_url TEXT,
    output TEXT,
    trace_parent TEXT,
    error_code TEXT,
    error_detail TEXT,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    finished_at TIMESTAMPTZ,
    expires_at TIMESTAMPTZ,
    CONSTRAINT batches_pkey PRIMARY KEY (id),
    CONSTRAINT batches_public_id_key UNIQUE (public_id),
    CONSTRAINT batches_tenant_id_idempotency_key_key UNIQUE (tenant_id, idempotency_key),
    CONSTRAINT batches_status_is_known CHECK (status IN ('queued', 'running', 'succeeded',
        'partial', 'failed', 'cancelled')),
    CONSTRAINT batches_final_has_time CHECK ((status IN ('queued', 'running')) = (finished_at IS
        NULL)),
    CONSTRAINT batches_failed_has_error CHECK ((status = 'failed') = (error_code IS NOT NULL)),
    CONSTRAINT batches_work_is_due CHECK ((finished_at IS NULL OR is_deleted) = (due_at IS NOT
        NULL)),
    CONSTRAINT batches_counts_add_up CHECK (least(inputs_waiting, inputs_total - inputs_waiting -
        inputs_skipped) >= 0),
    CONSTRAINT batches_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id) ON DELETE
        CASCADE
);
CREATE INDEX batches_by_expiry ON batches (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX batches_due ON batches (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX batches_of_tenant ON batches (tenant_id, id);

CREATE TABLE grants (
    tenant_id BIGINT NOT NULL,
    prefix TEXT NOT NULL,
    writable BOOLEAN NOT NULL,
    CONSTRAINT grants_pkey PRIMARY KEY (tenant_id, prefix),
    CONSTRAINT grants_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id) ON DELETE
        CASCADE
);

CREATE TABLE retired_usage (
    tenant_id BIGINT NOT NULL,
    day DATE NOT NULL,
    model TEXT NOT NULL,
    jobs BIGINT DEFAULT 0 NOT NULL,
    pages_succeeded BIGINT DEFAULT 0 NOT NULL,
    pages_failed BIGINT DEFAULT 0 NOT NULL,
    prompt_tokens BIGINT DEFAULT 0 NOT NULL,
    completion_tokens BIGINT DEFAULT 0 NOT NULL,
    inference_seconds DOUBLE PRECISION DEFAULT 0 NOT NULL,
    CONSTRAINT retired_usage_pkey PRIMARY KEY (tenant_id, day, model),
    CONSTRAINT retired_usage_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id) ON DELETE
        CASCADE
);

CREATE TABLE batch_inputs (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    batch_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    source_url BYTEA NOT NULL,
    CONSTRAINT batch_inputs_pkey PRIMARY KEY (id),
    CONSTRAINT batch_inputs_batch_id_fkey FOREIGN KEY(batch_id) REFERENCES batches (id) ON DELETE
        CASCADE
);
CREATE INDEX batch_inputs_of_batch ON batch_inputs (batch_id, id);

CREATE TABLE batch_skips (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    batch_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    code TEXT NOT NULL,
    detail TEXT NOT NULL,
    CONSTRAINT batch_skips_pkey PRIMARY KEY (id),
    CONSTRAINT batch_skips_batch_id_fkey FOREIGN KEY(batch_id) REFERENCES batches (id) ON DELETE
        CASCADE
);
CREATE INDEX batch_skips_of_batch ON batch_skips (batch_id, id);

CREATE TABLE jobs (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    public_id TEXT NOT NULL,
    tenant_id BIGINT NOT NULL,
    batch_id BIGINT,
    status TEXT DEFAULT 'queued' NOT NULL,
    revision INTEGER DEFAULT 1 NOT NULL,
    stage TEXT,
    stage_due_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    stage_failures INTEGER DEFAULT 0 NOT NULL,
    fence INTEGER DEFAULT 0 NOT NULL,
    lease_expires_at TIMESTAMPTZ,
    idempotency_key TEXT,
    request_digest BYTEA,
    filename TEXT,
    reference TEXT,
    metadata TEXT DEFAULT '{}' NOT NULL,
    priority SMALLINT NOT NULL,
    model TEXT NOT NULL,
    options JSONB NOT NULL,
    page_model TEXT NOT NULL,
    page_options JSONB NOT NULL,
    use_cache BOOLEAN NOT NULL,
    page_selection TEXT,
    password BYTEA,
    webhook_url TEXT,
    output TEXT,
    trace_parent TEXT,
    source_url BYTEA,
    source_key TEXT,
    source_digest TEXT,
    source_bytes BIGINT,
    media_type TEXT,
    result_key TEXT,
    error_code TEXT,
    error_detail TEXT,
    pages_total INTEGER,
    pages_pending INTEGER DEFAULT 0 NOT NULL,
    pages_running INTEGER DEFAULT 0 NOT NULL,
    pages_succeeded INTEGER DEFAULT 0 NOT NULL,
    pages_failed INTEGER DEFAULT 0 NOT NULL,
    pages_cancelled INTEGER DEFAULT 0 NOT NULL,
    pages_warned INTEGER DEFAULT 0 NOT NULL,
    pages_in_revision INTEGER DEFAULT 0 NOT NULL,
    prompt_tokens BIGINT DEFAULT 0 NOT NULL,
    completion_tokens BIGINT DEFAULT 0 NOT NULL,
    inference_seconds DOUBLE PRECISION DEFAULT 0 NOT NULL,
    last_event INTEGER DEFAULT 0 NOT NULL,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    started_at TIMESTAMPTZ,
    revision_started_at TIMESTAMPTZ,
    finished_at TIMESTAMPTZ,
    expires_at TIMESTAMPTZ,
    CONSTRAINT jobs_pkey PRIMARY KEY (id),
    CONSTRAINT jobs_public_id_key UNIQUE (public_id),
    CONSTRAINT jobs_status_is_known CHECK (status IN ('queued', 'running', 'succeeded', 'partial',
        'failed', 'cancelled')),
    CONSTRAINT jobs_final_has_time CHECK ((status IN ('queued', 'running')) = (finished_at IS
        NULL)),
    CONSTRAINT jobs_failed_has_error CHECK ((status = 'failed') = (error_code IS NOT NULL)),
    CONSTRAINT jobs_stage_is_known CHECK (stage IN ('fetch', 'split', 'recognise', 'assemble',
        'wind_down', 'purge')),
    CONSTRAINT jobs_unfinished_has_stage CHECK ((finished_at IS NULL) = coalesce(stage IN ('fetch',
        'split', 'recognise', 'assemble'), false)),
    CONSTRAINT jobs_lease_has_stage CHECK (lease_expires_at IS NULL OR coalesce(stage <>
        'recognise', false)),
    CONSTRAINT jobs_success_has_result CHECK (status NOT IN ('succeeded', 'partial') OR result_key
        IS NOT NULL OR coalesce(pages_total <= 8, false)),
    CONSTRAINT jobs_partial_is_mixed CHECK (status <> 'partial' OR pages_succeeded BETWEEN 1 AND
        pages_total - 1),
    CONSTRAINT jobs_success_is_whole CHECK (status <> 'succeeded' OR coalesce(pages_succeeded =
        pages_total, false)),
    CONSTRAINT jobs_has_source CHECK (source_key IS NOT NULL OR source_url IS NOT NULL),
    CONSTRAINT jobs_counts_add_up CHECK (coalesce(pages_total, 0) = pages_pending + pages_running +
        pages_succeeded + pages_failed + pages_cancelled),
    CONSTRAINT jobs_counts_are_natural CHECK (least(pages_pending, pages_running, pages_failed,
        pages_cancelled, pages_warned, pages_succeeded - pages_warned) >= 0),
    CONSTRAINT jobs_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id) ON DELETE CASCADE,
    CONSTRAINT jobs_batch_id_fkey FOREIGN KEY(batch_id) REFERENCES batches (id)
) WITH (fillfactor = 70);
CREATE INDEX jobs_by_expiry ON jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE UNIQUE INDEX jobs_by_idempotency_key ON jobs (tenant_id, idempotency_key) WHERE
    idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_reference ON jobs (tenant_id, reference, id) WHERE reference IS NOT NULL;
CREATE INDEX jobs_by_stage ON jobs (stage, priority, stage_due_at) WHERE stage IS NOT NULL;
CREATE INDEX jobs_leased ON jobs (id) WHERE lease_expires_at IS NOT NULL;
CREATE INDEX jobs_of_batch ON jobs (batch_id, id) WHERE batch_id IS NOT NULL;
CREATE INDEX jobs_of_tenant ON jobs (tenant_id, id);
CREATE INDEX jobs_unfinished ON jobs (tenant_id, batch_id) WHERE finished_at IS NULL;

CREATE TABLE events (
    job_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    type TEXT NOT NULL,
    page INTEGER,
    reason TEXT,
    at TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT events_pkey PRIMARY KEY (job_id, number),
    CONSTRAINT events_job_id_fkey FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);

CREATE TABLE pages (
    job_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    tenant_id BIGINT NOT NULL,
    model TEXT NOT NULL,
    priority SMALLINT NOT NULL,
    job_size INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    status TEXT DEFAULT 'pending' NOT NULL,
    retry_at TIMESTAMPTZ,
    fence INTEGER DEFAULT 0 NOT NULL,
    lease_expires_at TIMESTAMPTZ,
    worker TEXT,
    sidecar TEXT,
    attempts INTEGER DEFAULT 0 NOT NULL,
    interruptions INTEGER DEFAULT 0 NOT NULL,
    strikes INTEGER DEFAULT 0 NOT NULL,
    result_key TEXT,
    cache_key BYTEA,
    error_code TEXT,
    error_detail TEXT,
    method TEXT,
    warnings TEXT[] DEFAULT '{}' NOT NULL,
    figures TEXT[] DEFAULT '{}' NOT NULL,
    rotation SMALLINT DEFAULT 0 NOT NULL,
    agreement DOUBLE PRECISION,
    original_size INTEGER[],
    sent_size INTEGER[],
    prompt_tokens BIGINT DEFAULT 0 NOT NULL,
    completion_tokens BIGINT DEFAULT 0 NOT NULL,
    inference_seconds DOUBLE PRECISION DEFAULT 0 NOT NULL,
    finished_at TIMESTAMPTZ,
    CONSTRAINT pages_pkey PRIMARY KEY (job_id, number),
    CONSTRAINT pages_status_is_known CHECK (status IN ('pending', 'running', 'succeeded', 'failed',
        'cancelled')),
    CONSTRAINT pages_final_has_time CHECK ((status IN ('pending', 'running')) = (finished_at IS
        NULL)),
    CONSTRAINT pages_running_has_lease CHECK ((status = 'running') = (lease_expires_at IS NOT
        NULL)),
    CONSTRAINT pages_only_pending_waits CHECK (retry_at IS NULL OR status = 'pending'),
    CONSTRAINT pages_failed_has_error CHECK ((status = 'failed') = (error_code IS NOT NULL)),
    CONSTRAINT pages_success_has_result CHECK (status <> 'succeeded' OR result_key IS NOT NULL),
    CONSTRAINT pages_only_success_warns CHECK (warnings = '{}' OR status = 'succeeded'),
    CONSTRAINT pages_cached_is_clean CHECK (cache_key IS NULL OR (status = 'succeeded' AND warnings
        = '{}')),
    CONSTRAINT pages_job_id_fkey FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000,
    vacuum_index_cleanup = on);
CREATE INDEX pages_backing_off ON pages (retry_at) WHERE retry_at IS NOT NULL;
CREATE INDEX pages_cached ON pages (tenant_id, cache_key, finished_at) WHERE cache_key IS NOT NULL;
CREATE INDEX pages_oldest_first ON pages (model, tenant_id, priority, job_id, number) WHERE status =
    'pending' AND retry_at IS NULL AND number > 0;
CREATE UNIQUE INDEX pages_one_suspect_per_sidecar ON pages (sidecar) WHERE status = 'running' AND
    interruptions >= 2;
CREATE INDEX pages_running ON pages (sidecar) WHERE lease_expires_at IS NOT NULL;
CREATE INDEX pages_smallest_first ON pages (model, tenant_id, priority, job_size, job_id, number)
    WHERE status = 'pending' AND retry_at IS NULL AND job_size > 0;

CREATE TABLE previews (
    job_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    rotation SMALLINT,
    fence INTEGER DEFAULT 0 NOT NULL,
    due_at TIMESTAMPTZ,
    image_key TEXT,
    error_detail TEXT,
    CONSTRAINT previews_pkey PRIMARY KEY (job_id, number),
    CONSTRAINT previews_has_one_state CHECK (num_nonnulls(due_at, image_key, error_detail) = 1),
    CONSTRAINT previews_job_id_fkey FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE INDEX previews_due ON previews (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE webhooks (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    public_id TEXT NOT NULL,
    tenant_id BIGINT NOT NULL,
    job_id BIGINT,
    batch_id BIGINT,
    revision INTEGER NOT NULL,
    type TEXT NOT NULL,
    url TEXT NOT NULL,
    host TEXT NOT NULL,
    payload TEXT NOT NULL,
    trace_parent TEXT,
    status TEXT DEFAULT 'pending' NOT NULL,
    due_at TIMESTAMPTZ DEFAULT now(),
    failures INTEGER DEFAULT 0 NOT NULL,
    fence INTEGER DEFAULT 0 NOT NULL,
    lease_expires_at TIMESTAMPTZ,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT webhooks_pkey PRIMARY KEY (id),
    CONSTRAINT webhooks_job_id_revision_key UNIQUE (job_id, revision),
    CONSTRAINT webhooks_batch_id_revision_key UNIQUE (batch_id, revision),
    CONSTRAINT webhooks_has_one_subject CHECK (num_nonnulls(job_id, batch_id) = 1),
    CONSTRAINT webhooks_status_is_known CHECK (status IN ('pending', 'delivered', 'failed')),
    CONSTRAINT webhooks_pending_is_due CHECK ((status = 'pending') = (due_at IS NOT NULL)),
    CONSTRAINT webhooks_only_pending_is_leased CHECK (lease_expires_at IS NULL OR status =
        'pending'),
    CONSTRAINT webhooks_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id) ON DELETE
        CASCADE,
    CONSTRAINT webhooks_job_id_fkey FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE,
    CONSTRAINT webhooks_batch_id_fkey FOREIGN KEY(batch_id) REFERENCES batches (id) ON DELETE
        CASCADE
);
CREATE INDEX webhooks_due ON webhooks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX webhooks_leased ON webhooks (id) WHERE lease_expires_at IS NOT NULL;

CREATE TABLE webhook_attempts (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    webhook_id BIGINT NOT NULL,
    status_code INTEGER,
    error TEXT,
    seconds DOUBLE PRECISION NOT NULL,
    at TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT webhook_attempts_pkey PRIMARY KEY (id),
    CONSTRAINT webhook_attempts_webhook_id_fkey FOREIGN KEY(webhook_id) REFERENCES webhooks (id) ON
        DELETE CASCADE
);
CREATE INDEX webhook_attempts_of_webhook ON webhook_attempts (webhook_id);

INSERT INTO deployment (id) VALUES (left(replace(gen_random_uuid()::text, '-', ''), 12));
"""


def upgrade() -> None:
    op.execute(SCHEMA)
