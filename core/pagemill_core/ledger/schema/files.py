"""Documents uploaded ahead of any job, as Mistral's and OpenAI's clients do."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Text

from pagemill_core.ledger.schema.columns import metadata, moment_now, owner, required, row_id

files = sa.Table(
    "files",
    metadata,
    row_id(),
    required("public_id", Text),
    owner("tenant_id", "tenants"),
    required("filename", Text),
    required("purpose", Text),
    required("source_key", Text),
    required("source_digest", Text),
    required("source_bytes", BigInteger),
    required("media_type", Text),
    moment_now("created_at"),
    # Past this, the row is only the reminder that its object remains to be removed.
    required("expires_at", sa.DateTime(timezone=True)),
    sa.UniqueConstraint("public_id"),
    sa.Index("files_of_tenant", "tenant_id", "id"),
    sa.Index("files_by_expiry", "expires_at"),
)
