"""The Alembic history of the ledger."""
