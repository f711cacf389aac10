"""What keeps a tenant's waiting pages within their limit."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Integer

from pagemill_core.ledger.schema.columns import counter, metadata, owner, required

# The pages of a job that is counted but not yet split. It says nothing in any other stage.
page_reservations = sa.Table(
    "page_reservations",
    metadata,
    owner("job_id", "jobs"),
    required("pages", Integer),
    required("is_held", Boolean),
    sa.PrimaryKeyConstraint("job_id"),
)

# A tenant's waiting pages when they were last added up, and all that have been let in since.
waiting_bounds = sa.Table(
    "waiting_bounds",
    metadata,
    owner("tenant_id", "tenants"),
    counter("pages", BigInteger),
    sa.PrimaryKeyConstraint("tenant_id"),
)
