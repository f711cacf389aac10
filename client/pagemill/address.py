"""Which service to use, and with which key."""

import os

import httpx2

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


def require_address(url: str | None, key: str | None) -> Address:
    if address := find_address(url, key):
        return address
    raise Error(
        "setup",
        "No Pagemill is running on this machine. Start one with `pagemill up`, "
        "or set PAGEMILL_URL and PAGEMILL_API_KEY.",
    )


def _is_http(url: str) -> bool:
    try:
        parts = httpx2.URL(url)
    except (ValueError, httpx2.InvalidURL):
        return False
    has_port = parts.port is None or 0 < parts.port < 65536
    return parts.scheme in ("http", "https") and bool(parts.raw_host) and has_port
