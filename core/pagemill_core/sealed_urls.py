"""A webhook's URL as the ledger keeps it: https://sealed.invalid/HOST:PORT/ENDPOINT#TOKEN.

Only TOKEN holds the URL. ENDPOINT is a keyed digest of its path, so that deliveries can be shared
out in SQL. The whole is a URL to nowhere, which a process that knows no sealing passes on intact.
"""

from cryptography.fernet import InvalidToken

from pagemill_core.addresses import WebTarget
from pagemill_core.vault import Vault

SEALED = "https://sealed.invalid/"


def seal_url(vault: Vault, url: str) -> str:
    path = WebTarget.parse(url).path_and_query.partition("?")[0]
    endpoint = f"{host_of(url)}/{vault.digest('webhook path', path).hex()[:16]}"
    return f"{SEALED}{endpoint}#{vault.seal(url).decode()}"


def open_url(vault: Vault, stored: str) -> str | None:
    """None if it was sealed under another key. One that is not sealed yet comes back as it is."""
    if not stored.startswith(SEALED):
        return stored
    try:
        return vault.open(stored.partition("#")[2].encode())
    except InvalidToken:
        return None


def host_of(stored: str) -> str:
    if stored.startswith(SEALED):
        return stored.removeprefix(SEALED).partition("/")[0]
    target = WebTarget.parse(stored)
    return f"{target.host}:{target.port}"
