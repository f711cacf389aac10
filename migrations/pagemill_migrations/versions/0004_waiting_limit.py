"""The limit on waiting pages, what holds a batch up, and finding the URLs still to be sealed."""

from alembic import op

revision = "0004"
down_revision = "0003"

SCHEMA = """
CREATE TABLE page_reservations (
    job_id BIGINT NOT NULL,
    pages INTEGER NOT NULL,
    is_held BOOLEAN NOT NULL,
    CONSTRAINT page_reservations_pkey PRIMARY KEY (job_id),
    CONSTRAINT page_reservations_job_id_fkey FOREIGN KEY(job_id) REFERENCES jobs (id)
        ON DELETE CASCADE
);
CREATE TABLE waiting_bounds (
    tenant_id BIGINT NOT NULL,
    pages BIGINT DEFAULT 0 NOT NULL,
    CONSTRAINT waiting_bounds_pkey PRIMARY KEY (tenant_id),
    CONSTRAINT waiting_bounds_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id)
        ON DELETE CASCADE
);

ALTER TABLE batches
    ADD COLUMN setback JSONB,
    ADD COLUMN listing_failures INTEGER DEFAULT 0 NOT NULL;
CREATE INDEX batches_by_status ON batches (tenant_id, status, id);

CREATE INDEX jobs_with_clear_url ON jobs (id)
    WHERE NOT starts_with(webhook_url, 'https://sealed.invalid/');
CREATE INDEX batches_with_clear_url ON batches (id)
    WHERE NOT starts_with(webhook_url, 'https://sealed.invalid/');
CREATE INDEX webhooks_with_clear_url ON webhooks (id)
    WHERE NOT starts_with(url, 'https://sealed.invalid/');
"""


def upgrade() -> None:
    op.execute(SCHEMA)
