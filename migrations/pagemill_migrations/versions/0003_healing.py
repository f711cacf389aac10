"""Lost objects, earlier readings that outlast a retry, and sums and indexes for long histories."""

from pathlib import Path

from alembic import op

revision = "0003"
down_revision = "0002"

# A prepared `SELECT *` fails once its table has a new column. The first release would keep such a
# connection for ever, but replaces a closed one. None is writing, since all tables are locked.
CLOSE_SERVICE_CONNECTIONS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()
  AND application_name = current_setting('application_name')
  AND wait_event IS DISTINCT FROM 'advisory' -- Another `migrate` waits for its turn.
  AND (SELECT secret_key_digest IS NOT NULL FROM deployment) -- A service has run here.
"""

SCHEMA = """
ALTER TABLE pages
    ADD COLUMN options JSONB,
    ADD COLUMN earlier JSONB,
    ADD COLUMN retry_error_code TEXT,
    ADD COLUMN retry_error_detail TEXT,
    ADD COLUMN lost_key TEXT,
    ADD COLUMN losses INTEGER DEFAULT 0 NOT NULL;
ALTER TABLE jobs
    ADD COLUMN result_checksums JSONB,
    ADD COLUMN setback JSONB,
    ADD COLUMN healing_from TEXT,
    ADD COLUMN healings INTEGER DEFAULT 0 NOT NULL,
    ADD COLUMN is_healing_cancelled BOOLEAN DEFAULT false NOT NULL,
    ADD COLUMN unserved_since TIMESTAMPTZ;
ALTER TABLE previews ADD COLUMN image_digest TEXT;

CREATE INDEX pages_kept ON pages (job_id, number) WHERE retry_error_code IS NOT NULL;
CREATE INDEX jobs_by_status ON jobs (tenant_id, status, id);
CREATE INDEX jobs_by_reference_and_status ON jobs (tenant_id, reference, status, id)
    WHERE reference IS NOT NULL;
CREATE INDEX jobs_by_batch_and_status ON jobs (batch_id, status, id) WHERE batch_id IS NOT NULL;
CREATE INDEX jobs_by_large_source ON jobs (source_digest) WHERE source_bytes > 2000000;

CREATE TABLE usage_tallies (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    tenant_id BIGINT NOT NULL,
    day DATE NOT NULL,
    model TEXT NOT NULL,
    is_folded BOOLEAN DEFAULT false NOT NULL,
    jobs BIGINT DEFAULT 0 NOT NULL,
    pages_succeeded BIGINT DEFAULT 0 NOT NULL,
    pages_failed BIGINT DEFAULT 0 NOT NULL,
    prompt_tokens BIGINT DEFAULT 0 NOT NULL,
    completion_tokens BIGINT DEFAULT 0 NOT NULL,
    inference_seconds DOUBLE PRECISION DEFAULT 0 NOT NULL,
    CONSTRAINT usage_tallies_pkey PRIMARY KEY (id),
    CONSTRAINT usage_tallies_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id)
        ON DELETE CASCADE
);
CREATE INDEX usage_tallies_of_tenant ON usage_tallies (tenant_id, day, model);
CREATE INDEX usage_tallies_unfolded ON usage_tallies (id) WHERE NOT is_folded;

CREATE TABLE batch_tallies (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    batch_id BIGINT NOT NULL,
    status TEXT NOT NULL,
    is_folded BOOLEAN DEFAULT false NOT NULL,
    jobs BIGINT DEFAULT 0 NOT NULL,
    pages_total BIGINT DEFAULT 0 NOT NULL,
    pages_succeeded BIGINT DEFAULT 0 NOT NULL,
    pages_failed BIGINT DEFAULT 0 NOT NULL,
    pages_warned BIGINT DEFAULT 0 NOT NULL,
    prompt_tokens BIGINT DEFAULT 0 NOT NULL,
    completion_tokens BIGINT DEFAULT 0 NOT NULL,
    inference_seconds DOUBLE PRECISION DEFAULT 0 NOT NULL,
    CONSTRAINT batch_tallies_pkey PRIMARY KEY (id)
);
CREATE INDEX batch_tallies_of_batch ON batch_tallies (batch_id, status);
CREATE INDEX batch_tallies_unfolded ON batch_tallies (id) WHERE NOT is_folded;
"""

TRIGGERS = Path(__file__).with_suffix(".sql")

# The tokens of earlier retries stay with the job's model: a page has only their sum.
TALLIES_SO_FAR = """
INSERT INTO usage_tallies (tenant_id, day, model, jobs, pages_succeeded, pages_failed,
    prompt_tokens, completion_tokens, inference_seconds)
SELECT tenant_id, day, model, jobs, pages_succeeded, pages_failed, prompt_tokens,
    completion_tokens, inference_seconds
FROM retired_usage
UNION ALL
SELECT tenant_id, (created_at AT TIME ZONE 'UTC')::date, model, count(*), sum(pages_succeeded),
    sum(pages_failed), sum(prompt_tokens), sum(completion_tokens), sum(inference_seconds)
FROM jobs WHERE finished_at IS NOT NULL GROUP BY 1, 2, 3
UNION ALL
SELECT j.tenant_id, (j.created_at AT TIME ZONE 'UTC')::date, side.model, 0,
    sum(sign * (p.status = 'succeeded')::int), sum(sign * (p.status = 'failed')::int), 0, 0, 0
FROM jobs j JOIN pages p ON p.job_id = j.id AND p.model <> j.model,
    LATERAL (VALUES (p.model, 1), (j.model, -1)) AS side (model, sign)
WHERE j.revision > 1 GROUP BY 1, 2, 3;

INSERT INTO batch_tallies (batch_id, status, jobs, pages_total, pages_succeeded, pages_failed,
    pages_warned, prompt_tokens, completion_tokens, inference_seconds)
SELECT batch_id, status, count(*), coalesce(sum(pages_total), 0), sum(pages_succeeded),
    sum(pages_failed), sum(pages_warned), sum(prompt_tokens), sum(completion_tokens),
    sum(inference_seconds)
FROM jobs WHERE batch_id IS NOT NULL AND finished_at IS NOT NULL AND stage IS DISTINCT FROM 'purge'
GROUP BY 1, 2;
"""


def upgrade() -> None:
    for statements in (CLOSE_SERVICE_CONNECTIONS, SCHEMA, TRIGGERS.read_text(), TALLIES_SO_FAR):
        op.execute(statements)
