"""Extracted fields; tenants' limits, keys' scopes and upload tokens; usage by method."""

from pathlib import Path

from alembic import op

revision = "0010"
down_revision = "0009"

SCHEMA = """
ALTER TABLE jobs ADD fields_schema text, ADD extraction_model text,
    ADD extraction_attempts integer NOT NULL DEFAULT 0, ADD extraction_error jsonb,
    ADD fields_key text, ADD fields_made_from text, ADD fields_warned integer NOT NULL DEFAULT 0,
    ADD methods jsonb,
    DROP CONSTRAINT jobs_stage_is_known, DROP CONSTRAINT jobs_unfinished_has_stage,
    ADD CONSTRAINT jobs_stage_is_known CHECK (
        stage IN ('fetch', 'split', 'recognise', 'extract', 'assemble', 'wind_down', 'purge')),
    ADD CONSTRAINT jobs_unfinished_has_stage CHECK ((finished_at IS NULL) =
        coalesce(stage IN ('fetch', 'split', 'recognise', 'extract', 'assemble'), false));
CREATE INDEX jobs_to_extract ON jobs (extraction_model, priority, stage_due_at)
    WHERE stage = 'extract';
ALTER TABLE batches ADD fields_schema text, ADD extraction_model text;
ALTER TABLE models ADD reads_pages boolean NOT NULL DEFAULT true,
    ADD extracts boolean NOT NULL DEFAULT false;

DROP INDEX jobs_warned, jobs_warned_by_status, jobs_warned_by_reference, jobs_warned_of_batch;
CREATE INDEX jobs_warned ON jobs (tenant_id, id) WHERE pages_warned > 0 OR fields_warned > 0;
CREATE INDEX jobs_warned_by_status ON jobs (tenant_id, status, id)
    WHERE pages_warned > 0 OR fields_warned > 0;
CREATE INDEX jobs_warned_by_reference ON jobs (tenant_id, reference, id)
    WHERE pages_warned > 0 OR fields_warned > 0;
CREATE INDEX jobs_warned_of_batch ON jobs (batch_id, id)
    WHERE pages_warned > 0 OR fields_warned > 0;

ALTER TABLE tenants ADD max_waiting_pages integer, ADD max_running_pages integer,
    ADD retention_days double precision;
ALTER TABLE api_keys ADD name text, ADD scope text NOT NULL DEFAULT 'all',
    ADD expires_at timestamptz;
CREATE TABLE upload_tokens (
    id text NOT NULL CONSTRAINT upload_tokens_pkey PRIMARY KEY,
    key_id text NOT NULL
        CONSTRAINT upload_tokens_key_id_fkey REFERENCES api_keys ON DELETE CASCADE,
    digest bytea NOT NULL CONSTRAINT upload_tokens_digest_key UNIQUE,
    options bytea NOT NULL,
    max_bytes bigint,
    expires_at timestamptz NOT NULL,
    job text
);
CREATE INDEX upload_tokens_by_expiry ON upload_tokens (expires_at);
CREATE TABLE operator_actions (
    id bigint GENERATED ALWAYS AS IDENTITY CONSTRAINT operator_actions_pkey PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    facts jsonb NOT NULL
);

ALTER TABLE usage_tallies ADD method text NOT NULL DEFAULT 'model';
"""

# The trigger moves these jobs' pages to their methods.
PAST_METHODS = """
UPDATE jobs SET methods = pages_by_method(id) WHERE finished_at IS NOT NULL
  AND id IN (SELECT job_id FROM pages WHERE status = 'succeeded' AND method <> 'model')
"""

# KEDA's role, which docs/kubernetes.md gives single columns, must see extractions wait too.
AUTOSCALERS = """
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN SELECT grantee::regrole FROM pg_attribute, aclexplode(attacl)
        WHERE attrelid = 'jobs'::regclass AND attname = 'page_model'
          AND privilege_type = 'SELECT' AND grantee <> 0
    LOOP
        EXECUTE 'GRANT SELECT (extraction_model) ON jobs TO ' || reader;
    END LOOP;
END $$
"""


def upgrade() -> None:
    op.execute(SCHEMA)
    op.execute(Path(__file__).with_suffix(".sql").read_text())
    op.execute(PAST_METHODS)
    op.execute(AUTOSCALERS)
