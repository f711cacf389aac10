"""Which service to use, and with which key."""

import os
from urllib.parse import urlsplit

from pagemill.as_typed import trimmed
from pagemill.discovery import Address, find_running_stack
from pagemill.errors import Error


def find_address(url: str | None = None, key: str | None = None) -> Address | None:
    """The arguments, else the environment, else the `pagemill up` of this machine."""
    url = trimmed(url or os.environ.get("PAGEMILL_URL", "")).rstrip("/")
    key = trimmed(key or os.environ.get("PAGEMILL_API_KEY", ""))
    if not (url and key) and (local := find_running_stack()) and url in ("", local.url):
        url, key = local.url, key or local.key
    if not url:
        return None
    if not _is_http(url):
        raise Error("setup", "The service's URL must look like https://ocr.example.com.")
    if not key:
        raise Error("setup", "There is no key for the service. Set PAGEMILL_API_KEY.")
    if not (key.isascii() and key.isprintable()):
        raise Error("setup", "The key holds a character that no key has. Copy it again.")
    return Address(url, key)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
