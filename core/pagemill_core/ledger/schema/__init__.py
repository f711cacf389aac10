"""The declared schema. Its constraints make impossible states unstorable.

Functions and triggers are in the `.sql` files of `pagemill_migrations`.
"""

# Whoever imports `metadata` gets it with every table.
from pagemill_core.ledger.schema import (  # noqa: F401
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
