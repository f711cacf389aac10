"""Files: documents uploaded ahead of any job."""

from alembic import op

revision = "0002"
down_revision = "0001"

SCHEMA = """
CREATE TABLE files (
    id BIGINT GENERATED ALWAYS AS IDENTITY,
    public_id TEXT NOT NULL,
    tenant_id BIGINT NOT NULL,
    filename TEXT NOT NULL,
    purpose TEXT NOT NULL,
    source_key TEXT NOT NULL,
    source_digest TEXT NOT NULL,
    source_bytes BIGINT NOT NULL,
    media_type TEXT NOT NULL,
    created_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    expires_at TIMESTAMPTZ NOT NULL,
    CONSTRAINT files_pkey PRIMARY KEY (id),
    CONSTRAINT files_public_id_key UNIQUE (public_id),
    CONSTRAINT files_tenant_id_fkey FOREIGN KEY(tenant_id) REFERENCES tenants (id) ON DELETE CASCADE
);
CREATE INDEX files_of_tenant ON files (tenant_id, id);
CREATE INDEX files_by_expiry ON files (expires_at);
"""


def upgrade() -> None:
    op.execute(SCHEMA)
