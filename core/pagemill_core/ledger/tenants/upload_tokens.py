"""Tokens with which a browser submits one job. None outlasts the key that made it."""

import hashlib
import secrets
from datetime import datetime, timedelta

from pagemill_core.ids import new_id
from pagemill_core.ledger.tenants.keys import Caller, UploadToken
from pagemill_core.postgres.database import Database, as_record

TOKEN_PREFIX = "pmu_"

_FIND = """-- A token, with the key that made it and that key's tenant.
    SELECT u.id, u.options AS sealed_options, u.max_bytes, u.job, u.expires_at, u.key_id, k.scope,
           k.tenant_id, t.name AS tenant, now() AS arrived_at, max_waiting_pages, retention_days
    FROM upload_tokens u JOIN api_keys k ON k.id = u.key_id JOIN tenants t ON t.id = k.tenant_id
    WHERE u.digest = :digest AND k.revoked_at IS NULL"""


def create_token(
    database: Database,
    maker: Caller,
    sealed_options: bytes,
    *,
    max_bytes: int | None,
    lifetime: timedelta,
) -> tuple[str, str, datetime]:
    """Returns its id, the token and its expiry."""
    token = TOKEN_PREFIX + secrets.token_hex(24)
    row = database.one(
        """INSERT INTO upload_tokens (id, key_id, digest, options, max_bytes, expires_at)
           VALUES (:id, :key, :digest, :options, :max_bytes, least(now() + :lifetime, :key_expiry))
           RETURNING id, expires_at""",
        id=new_id("token"),
        key=maker.key_id,
        digest=_digest(token),
        options=sealed_options,
        max_bytes=max_bytes,
        lifetime=lifetime,
        key_expiry=maker.expires_at,
    )
    return row.id, token, row.expires_at


def authenticate_token(database: Database, token: str) -> Caller | None:
    row = database.row(_FIND, digest=_digest(token))
    return as_record(Caller, row, token=as_record(UploadToken, row)) if row else None


def record_use(database: Database, token: UploadToken, job_id: str) -> None:
    database.rows(
        "UPDATE upload_tokens SET job = :job WHERE id = :id AND job IS NULL",
        id=token.id,
        job=job_id,
    )


def forget_expired_tokens(database: Database) -> None:
    """A day late, so that a user is told that the token has expired, and not that it is unknown."""
    database.rows("DELETE FROM upload_tokens WHERE expires_at < now() - interval '1 day'")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
