"""The declared schema. Its constraints make impossible states unstorable.

Functions and triggers are in the `.sql` files of `pagemill_migrations`.
"""

from pagemill_core.ledger.schema import (
    batches,
    files,
    fleet,
    jobs,
    pages,
    tallies,
    tenants,
    waiting_limit,
    webhooks,
)
from pagemill_core.ledger.schema.columns import metadata

__all__ = [
    "batches",
    "files",
    "fleet",
    "jobs",
    "metadata",
    "pages",
    "tallies",
    "tenants",
    "waiting_limit",
    "webhooks",
]
