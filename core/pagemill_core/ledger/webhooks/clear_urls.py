"""Sealing the webhook URLs that were stored in the clear. A migration cannot: it has no key."""

import sqlalchemy as sa

from pagemill_core.ledger.schema.webhooks import IS_CLEAR
from pagemill_core.postgres.database import Database
from pagemill_core.sealed_urls import seal_url
from pagemill_core.vault import Vault

_AT_ONCE = 500
_SOME_CLEAR = {
    url: sa.select(url.table.c.id, url).where(is_clear).order_by(url.table.c.id).limit(_AT_ONCE)
    for url, is_clear in IS_CLEAR.items()
}


def seal_clear_urls(database: Database, vault: Vault) -> None:
    """All but those that are locked. With none left, it reads three empty indexes."""
    for url, some in _SOME_CLEAR.items():
        while rows := database.rows(some):
            table, row_id = url.table, url.table.c.id
            sealed = {row: seal_url(vault, clear) if clear else None for row, clear in rows}
            chosen = sa.select(row_id).where(row_id.in_(sealed))
            unlocked = chosen.with_for_update(key_share=True, skip_locked=True)
            change = table.update().values({url: sa.case(sealed, value=row_id)})
            if not database.rows(change.where(row_id.in_(unlocked)).returning(row_id)):
                break
