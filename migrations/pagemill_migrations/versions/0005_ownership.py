"""Which database owns the bucket, and whether the data disk is full."""

from alembic import op

revision = "0005"
down_revision = "0004"

SCHEMA = """
ALTER TABLE deployment
    ADD COLUMN bucket_standing TEXT DEFAULT 'undecided' NOT NULL,
    ADD COLUMN owner_instance TEXT,
    ADD COLUMN owner_since TIMESTAMPTZ,
    ADD COLUMN owner_confirmed_at TIMESTAMPTZ,
    ADD COLUMN owner_addresses TEXT[] DEFAULT '{}' NOT NULL,
    ADD COLUMN challenged_record BYTEA,
    ADD COLUMN restored_at TIMESTAMPTZ,
    ADD COLUMN disk_full_until TIMESTAMPTZ;
"""

# A sweep rewrites the row every second, and a restore loads rows before it adds their keys. So a
# swept row that is no younger than its key came from a dump, and has not been in service since.
MARK_A_DUMP = """
UPDATE deployment SET owner_instance = 'another'
WHERE swept_at IS NOT NULL AND (
    SELECT age(key.xmin) BETWEEN 0 AND age(deployment.xmin) FROM pg_constraint AS key
    WHERE conrelid = 'deployment'::regclass AND contype = 'p')
"""


def upgrade() -> None:
    op.execute(SCHEMA)
    op.execute(MARK_A_DUMP)
