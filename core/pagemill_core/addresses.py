"""Which addresses a download or a webhook may reach."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from pagemill_core.errors import UrlNotAllowed

Address = IPv4Address | IPv6Address

_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")


@dataclass(frozen=True, slots=True)
class WebTarget:
    """A URL parsed once, so that the check and the connection cannot read it differently."""

    is_https: bool
    host: str
    port: int
    path_and_query: str
    credentials: str | None

    @classmethod
    def parse(cls, url: str) -> "WebTarget":
        try:
            parts = parse_url(url)
        except (LocationParseError, UnicodeError):
            raise UrlNotAllowed("This is not a valid URL.") from None
        if parts.scheme not in ("http", "https"):
            raise UrlNotAllowed("The URL must start with https:// or http://.")
        host = (parts.host or "").strip("[]").removesuffix(".")
        if not (_HOST_NAME.fullmatch(host) or _literal(host)):
            raise UrlNotAllowed("The URL has no valid host name.")
        is_https = parts.scheme == "https"
        port = parts.port or (443 if is_https else 80)
        return cls(is_https, host, port, parts.request_uri, parts.auth)


class AllowList:
    """Public addresses, and the private hosts and networks that the operator lists."""

    def __init__(self, entries: str) -> None:
        self._hosts: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in entries.lower().replace(",", " ").split():
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                if not _HOST_NAME.fullmatch(entry):
                    raise ValueError(
                        f"{entry!r} is neither a host name nor a network such as 10.0.0.0/8"
                    ) from None
                self._hosts.add(entry)

    def permits(self, host: str, address: Address) -> bool:
        address = _unwrapped(address)
        return (
            _is_public(address)
            or host in self._hosts
            or any(address in network for network in self._networks)
        )

    def check(self, url: str) -> WebTarget:
        """Refuses what is plainly private. A name is judged when it is resolved, to connect."""
        target = WebTarget.parse(url)
        is_localhost = target.host.rpartition(".")[2] == "localhost"
        address = IPv4Address("127.0.0.1") if is_localhost else _literal(target.host)
        if address and not self.permits(target.host, address):
            raise refusal(target.host)
        return target


def refusal(host: str) -> UrlNotAllowed:
    return UrlNotAllowed(
        f"{host} is a private, loopback or link-local address. "
        "The operator can allow it in PAGEMILL_OUTBOUND_ALLOW."
    )


def _literal(host: str) -> Address | None:
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError, ValueError):
        # Resolvers also take 127.1, 0x7f000001 and 2130706433.
        return IPv4Address(socket.inet_aton(host))
    return None


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast
