"""Links that open one file, for a time, without a key."""

import hmac
import re
from datetime import timedelta

from pagemill_core.errors import NotFound
from pagemill_core.ledger.fleet.deployment import current_time
from pagemill_core.ledger.tenants.files import FILE_ID, StoredFile, find_file, no_such_file
from pagemill_core.ledger.tenants.keys import Caller
from pagemill_core.services import Services
from pagemill_core.vault import Vault

# Finds the file's id and the token.
# Neither host nor the start of the path counts, since a proxy may change both.
SIGNED_URL = re.compile(
    rf"https?://[^?]*/v1/files/({FILE_ID})/signed\?token=([^&#]*+).*", re.DOTALL
)


def signed_path(vault: Vault, caller: Caller, file_id: str, lifetime: timedelta) -> str:
    claim = f"{caller.tenant_id}.{int((caller.arrived_at + lifetime).timestamp())}"
    return f"v1/files/{file_id}/signed?token={claim}.{_signature(vault, file_id, claim)}"


def signed_file(services: Services, file_id: str, token: str) -> StoredFile:
    claim, _, signature = token.rpartition(".")
    expected = _signature(services.vault, file_id, claim)
    if not hmac.compare_digest(signature.encode(), expected.encode()):
        raise no_such_file()
    tenant_id, expires_at = map(int, claim.split("."))
    if current_time(services.database).timestamp() > expires_at:
        raise NotFound(f"This signed URL has expired. GET /v1/files/{file_id}/url gives a new one.")
    return find_file(services.database, tenant_id, file_id)


def _signature(vault: Vault, file_id: str, claim: str) -> str:
    return vault.digest("signed url", f"{file_id} {claim}").hex()
