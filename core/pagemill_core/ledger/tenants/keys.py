"""API keys. Only their SHA-256 is stored: they are random, so a slow hash would add nothing."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pagemill_core.errors import NotFound, SetupError
from pagemill_core.ids import new_id
from pagemill_core.ledger.tenants.accounts import ensure_tenant
from pagemill_core.postgres.database import Database, Row


@dataclass(frozen=True, slots=True)
class Caller:
    tenant_id: int
    key_id: str
    arrived_at: datetime
    """By the database's clock."""


def generate_key() -> str:
    return f"pm_{secrets.token_hex(24)}"


def adopt_key(database: Database, tenant_name: str, key: str) -> None:
    """Makes `key` a key of the tenant, which is created if need be. A known key is left alone."""
    if not re.fullmatch(r"[!-~]+", key):
        raise SetupError("An API key must be printable ASCII without spaces.")
    database.rows(
        """INSERT INTO api_keys (id, tenant_id, digest, hint) VALUES (:id, :tenant, :digest, :hint)
           ON CONFLICT (digest) DO NOTHING""",
        id=new_id("key"),
        tenant=ensure_tenant(database, tenant_name),
        digest=_digest(key),
        hint=key[: min(7, len(key) // 4)] + "…",
    )


def authenticate(database: Database, key: str) -> Caller | None:
    row = database.row(
        "SELECT tenant_id, id, now() FROM api_keys WHERE digest = :digest AND revoked_at IS NULL",
        digest=_digest(key),
    )
    return Caller(*row) if row else None


def list_keys(database: Database, tenant_name: str | None = None) -> Sequence[Row]:
    return database.rows(
        """SELECT k.id, t.name AS tenant, k.hint, k.created_at, k.revoked_at
           FROM api_keys k JOIN tenants t ON t.id = k.tenant_id
           WHERE t.name = coalesce(:name, t.name) ORDER BY t.name, k.created_at""",
        name=tenant_name,
    )


def revoke_key(database: Database, id_or_key: str) -> str:
    row = database.row(
        """UPDATE api_keys SET revoked_at = coalesce(revoked_at, now())
           WHERE id = :id OR digest = :digest RETURNING id""",
        id=id_or_key,
        digest=_digest(id_or_key),
    )
    if not row:
        raise NotFound("There is no such key. `pagemill keys list` shows the ids.")
    return str(row.id)


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
