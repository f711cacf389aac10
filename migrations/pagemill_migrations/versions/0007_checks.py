"""How a page was checked, reading it again, and the quarantine of model servers."""

from pathlib import Path

from alembic import op

revision = "0007"
down_revision = "0006"

SCHEMA = """
ALTER TABLE pages
    ADD COLUMN checked_by TEXT,
    ADD COLUMN confidence DOUBLE PRECISION,
    ADD COLUMN failed_on TEXT,
    ADD COLUMN avoid_until TIMESTAMPTZ,
    ADD COLUMN rereading JSONB,
    ADD COLUMN fallback_since TIMESTAMPTZ;
CREATE INDEX pages_awaiting_fallback ON pages (model, job_id)
    WHERE fallback_since IS NOT NULL AND finished_at IS NULL;

CREATE TABLE servers (
    model TEXT NOT NULL,
    sidecar TEXT NOT NULL,
    last_seen_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    ready_at TIMESTAMPTZ,
    request_seconds DOUBLE PRECISION,
    test_seconds DOUBLE PRECISION,
    readings DOUBLE PRECISION DEFAULT 0 NOT NULL,
    bad_readings DOUBLE PRECISION DEFAULT 0 NOT NULL,
    failures DOUBLE PRECISION DEFAULT 0 NOT NULL,
    inventions DOUBLE PRECISION DEFAULT 0 NOT NULL,
    quarantined_at TIMESTAMPTZ,
    returned_at TIMESTAMPTZ,
    quarantines INTEGER DEFAULT 0 NOT NULL,
    fault TEXT,
    detail TEXT,
    CONSTRAINT servers_pkey PRIMARY KEY (model, sidecar),
    CONSTRAINT servers_quarantine_has_reason
        CHECK (quarantined_at IS NULL OR num_nulls(fault, detail) = 0)
);

CREATE TABLE recent_readings (
    job_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    fence INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    model TEXT NOT NULL,
    sidecar TEXT NOT NULL,
    read_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    result_key TEXT,
    attempts INTEGER DEFAULT 0 NOT NULL,
    interruptions INTEGER DEFAULT 0 NOT NULL,
    prompt_tokens BIGINT DEFAULT 0 NOT NULL,
    completion_tokens BIGINT DEFAULT 0 NOT NULL,
    inference_seconds DOUBLE PRECISION DEFAULT 0 NOT NULL,
    is_refunded BOOLEAN DEFAULT false NOT NULL,
    is_invented BOOLEAN DEFAULT false NOT NULL,
    CONSTRAINT recent_readings_pkey PRIMARY KEY (job_id, number, fence)
);
CREATE INDEX recent_readings_of_server ON recent_readings (model, sidecar, read_at);
"""


def upgrade() -> None:
    op.execute(SCHEMA)
    op.execute(Path(__file__).with_suffix(".sql").read_text())
