"""A job of one page ends with that page."""

from pathlib import Path

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("ALTER TABLE deployment ADD retention_days double precision")
    op.execute(Path(__file__).with_suffix(".sql").read_text())
