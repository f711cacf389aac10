"""Sealing the webhook URLs that were stored in the clear. A migration cannot: it has no key."""

from pagemill_core.ledger.schema.webhooks import URL_COLUMNS, is_clear
from pagemill_core.postgres.database import Database
from pagemill_core.sealed_urls import seal_url
from pagemill_core.vault import Vault

_AT_ONCE = 500


def seal_clear_urls(database: Database, vault: Vault) -> None:
    """Some of them. With none left, it reads three empty indexes."""
    for table, column in URL_COLUMNS:
        rows = database.rows(
            f"""SELECT id, {column} AS url FROM {table} WHERE {is_clear(column)}
                ORDER BY id LIMIT {_AT_ONCE}"""
        )
        if rows:
            database.rows(
                f"""UPDATE {table} SET {column} = sealed.url
                    FROM unnest(CAST(:ids AS bigint[]), CAST(:urls AS text[])) AS sealed (row, url)
                    WHERE id = sealed.row AND id IN (
                        SELECT id FROM {table} WHERE id = ANY(:ids) FOR NO KEY UPDATE SKIP LOCKED)
                """,
                ids=[row.id for row in rows],
                urls=[seal_url(vault, row.url) if row.url else None for row in rows],
            )
