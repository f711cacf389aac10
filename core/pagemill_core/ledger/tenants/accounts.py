"""Tenants, with their limits, their webhook secrets and their grants of S3 prefixes."""

import base64
import re
import secrets
from collections.abc import Sequence

from pagemill_core.errors import InvalidOption, NotFound, UrlNotAllowed
from pagemill_core.ledger.schema.tenants import grants, tenants
from pagemill_core.ledger.tenants.operator_actions import record_action
from pagemill_core.postgres.database import Database, Row
from pagemill_core.storage.s3_urls import S3Url
from pagemill_core.vault import Vault


def ensure_tenant(database: Database, name: str) -> int:
    if not re.fullmatch(r"\w[\w.@+-]{0,99}", name):
        raise InvalidOption("A tenant's name is up to 100 letters, digits and any of . _ - @ +")
    database.rows("INSERT INTO tenants (name) VALUES (:name) ON CONFLICT DO NOTHING", name=name)
    return find_tenant(database, name)


def find_tenant(database: Database, name: str) -> int:
    row = database.row("SELECT id FROM tenants WHERE name = :name", name=name)
    if not row:
        raise NotFound(f"There is no tenant {name!r}. `pagemill keys create` makes one.")
    return int(row.id)


def list_tenants(database: Database) -> Sequence[Row]:
    return database.rows(
        """SELECT name, created_at, max_waiting_pages, max_running_pages, retention_days,
                  ARRAY(SELECT prefix FROM grants WHERE tenant_id = t.id ORDER BY 1) AS reads,
                  ARRAY(SELECT prefix FROM grants WHERE tenant_id = t.id AND writable ORDER BY 1)
                      AS writes
           FROM tenants t ORDER BY name"""
    )


def set_limits(database: Database, tenant_name: str, **limits: float | None) -> None:
    """By their columns. None gives one back to the deployment's setting."""
    change = tenants.update().filter_by(id=find_tenant(database, tenant_name)).values(limits)
    with database.transaction() as session:
        session.rows(change)
        record_action(session, "set_tenant", tenant=tenant_name, **limits)


def webhook_secrets(database: Database, vault: Vault, tenant_id: int) -> list[str]:
    """The current secret, made on first use, then the previous one for a day after a rotation."""
    read = """SELECT webhook_secret, CASE WHEN secret_rotated_at > now() - interval '1 day'
                                          THEN previous_webhook_secret END
              FROM tenants WHERE id = :id"""
    row = database.one(read, id=tenant_id)
    if row.webhook_secret is None:
        database.rows(
            "UPDATE tenants SET webhook_secret = :new WHERE id = :id AND webhook_secret IS NULL",
            id=tenant_id,
            new=vault.seal(_new_secret()),
        )
        row = database.one(read, id=tenant_id)
    return [vault.open(sealed) for sealed in row if sealed]


def rotate_webhook_secret(database: Database, vault: Vault, tenant_id: int) -> str:
    secret = _new_secret()
    database.rows(
        """UPDATE tenants SET previous_webhook_secret = webhook_secret, webhook_secret = :new,
                              secret_rotated_at = now()
           WHERE id = :id""",
        id=tenant_id,
        new=vault.seal(secret),
    )
    return secret


def grant(database: Database, tenant_name: str, prefix: S3Url, *, writable: bool) -> None:
    tenant_id, folder = find_tenant(database, tenant_name), str(prefix.as_folder())
    with database.transaction() as session:
        session.rows(
            """INSERT INTO grants (tenant_id, prefix, writable) VALUES (:tenant, :prefix, :writable)
               ON CONFLICT (tenant_id, prefix) DO UPDATE SET writable = excluded.writable""",
            tenant=tenant_id,
            prefix=folder,
            writable=writable,
        )
        record_action(session, "grant", tenant=tenant_name, prefix=folder, write=writable)


def ungrant(database: Database, tenant_name: str, prefix: S3Url, *, only_write: bool) -> None:
    change = grants.update().values(writable=False) if only_write else grants.delete()
    tenant_id, folder = find_tenant(database, tenant_name), str(prefix.as_folder())
    with database.transaction() as session:
        which = change.filter_by(tenant_id=tenant_id, prefix=folder)
        if not session.row(which.returning(grants.c.prefix)):
            raise NotFound(f"{tenant_name} has no grant for {prefix}. See `pagemill tenants list`.")
        record_action(session, "ungrant", tenant=tenant_name, prefix=folder, write=only_write)


def require_grant(
    database: Database, tenant_id: int, url: S3Url, *, write: bool, own_bucket: str
) -> None:
    if url.is_reserved_in(own_bucket):
        raise UrlNotAllowed(f"{url} lies among the service's own objects, which no grant opens.")
    if not database.row(
        """SELECT 1 FROM grants
           WHERE tenant_id = :tenant AND starts_with(:url, prefix) AND (writable OR NOT :write)""",
        tenant=tenant_id,
        url=str(url),
        write=write,
    ):
        raise UrlNotAllowed(
            f"You have no grant to {'write' if write else 'read'} {url}. "
            f"The operator gives one with `pagemill tenants grant{' --write' if write else ''}`."
        )


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
