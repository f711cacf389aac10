"""Run by Alembic. `pagemill migrate` supplies the connection, inside its transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
