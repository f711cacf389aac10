"""API keys. Only their SHA-256 is stored: they are random, so a slow hash would add nothing."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pagemill_core.errors import NotFound, SetupError
from pagemill_core.ids import new_id
from pagemill_core.ledger.tenants.accounts import ensure_tenant
from pagemill_core.ledger.tenants.operator_actions import record_action
from pagemill_core.postgres.database import Database, Row, as_record

Scope = Literal["all", "submit", "read"]


@dataclass(frozen=True, slots=True)
class UploadToken:
    id: str
    sealed_options: bytes = field(repr=False)
    max_bytes: int | None
    job: str | None
    """The one that it has submitted."""


@dataclass(frozen=True, slots=True)
class Caller:
    tenant_id: int
    tenant: str
    key_id: str
    scope: Scope
    expires_at: datetime | None
    arrived_at: datetime
    """By the database's clock."""
    max_waiting_pages: int | None
    retention_days: float | None
    """The tenant's own, as is the limit."""
    token: UploadToken | None = None
    """Then the key is its maker's."""


def generate_key() -> str:
    return f"pm_{secrets.token_hex(24)}"


def adopt_key(
    database: Database,
    tenant_name: str,
    key: str,
    *,
    name: str | None = None,
    scope: Scope = "all",
    expires_at: datetime | None = None,
) -> None:
    """Makes `key` a key of the tenant, which is created if need be. A known key is left alone."""
    if not re.fullmatch(r"[!-~]+", key):
        raise SetupError("An API key must be printable ASCII without spaces.")
    tenant_id = ensure_tenant(database, tenant_name)
    terms = {"name": name, "scope": scope, "expires_at": expires_at}
    with database.transaction() as session:
        if created := session.row(
            """INSERT INTO api_keys (id, tenant_id, digest, hint, name, scope, expires_at)
               VALUES (:id, :tenant, :digest, :hint, :name, :scope, :expires_at)
               ON CONFLICT (digest) DO NOTHING RETURNING id""",
            id=new_id("key"),
            tenant=tenant_id,
            digest=_digests(key)[scope != "all" or expires_at is not None],
            hint=key[: min(7, len(key) // 4)] + "…",
            **terms,
        ):
            record_action(session, "create_key", tenant=tenant_name, key=created.id, **terms)


def authenticate(database: Database, key: str) -> Caller | None:
    """A key that has expired is returned too, so that its user can be told."""
    row = database.row(
        """SELECT tenant_id, t.name AS tenant, k.id AS key_id, scope, expires_at,
                  now() AS arrived_at, max_waiting_pages, retention_days
           FROM api_keys k JOIN tenants t ON t.id = tenant_id
           WHERE digest IN (:plain, :restricted) AND revoked_at IS NULL""",
        **dict(zip(("plain", "restricted"), _digests(key), strict=True)),
    )
    return as_record(Caller, row, token=None) if row else None


def list_keys(database: Database, tenant_name: str | None = None) -> Sequence[Row]:
    return database.rows(
        """SELECT k.id, t.name AS tenant, k.name, k.hint, k.scope, k.created_at, k.expires_at,
                  k.revoked_at
           FROM api_keys k JOIN tenants t ON t.id = k.tenant_id
           WHERE t.name = coalesce(:name, t.name) ORDER BY t.name, k.created_at""",
        name=tenant_name,
    )


def revoke_key(database: Database, id_or_key: str) -> str:
    with database.transaction() as session:
        row = session.row(
            """UPDATE api_keys k SET revoked_at = coalesce(revoked_at, now()) FROM tenants t
               WHERE t.id = tenant_id AND (k.id = :id OR digest = ANY(:digests))
               RETURNING k.id, t.name AS tenant""",
            id=id_or_key,
            digests=_digests(id_or_key),
        )
        if not row:
            raise NotFound("There is no such key. `pagemill keys list` shows the ids.")
        record_action(session, "revoke_key", tenant=row.tenant, key=row.id)
    return str(row.id)


def _digests(key: str) -> list[bytes]:
    """The second is for a key with a scope or an expiry. A release that would ignore those, as
    after a rollback, then does not know the key at all.
    """
    return [hashlib.sha256(prefix + key.encode()).digest() for prefix in (b"", b"restricted\0")]
