"""Pages that come from a file inside the document or need no model, and a job's exports."""

from alembic import op

revision = "0009"
down_revision = "0008"

SCHEMA = """
ALTER TABLE pages ADD part text, ADD member integer[], ADD is_native boolean NOT NULL DEFAULT false;
CREATE INDEX pages_native ON pages (priority, job_size, job_id, number)
    WHERE is_native AND status = 'pending' AND retry_at IS NULL;
ALTER TABLE jobs ADD needs_model boolean NOT NULL DEFAULT true, ADD pdf_export jsonb;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
