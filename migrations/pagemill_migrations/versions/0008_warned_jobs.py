"""Listing the jobs that have a warned page."""

from alembic import op

revision = "0008"
down_revision = "0007"

SCHEMA = """
CREATE INDEX jobs_warned ON jobs (tenant_id, id) WHERE pages_warned > 0;
CREATE INDEX jobs_warned_by_status ON jobs (tenant_id, status, id) WHERE pages_warned > 0;
CREATE INDEX jobs_warned_by_reference ON jobs (tenant_id, reference, id) WHERE pages_warned > 0;
CREATE INDEX jobs_warned_of_batch ON jobs (batch_id, id) WHERE pages_warned > 0;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
