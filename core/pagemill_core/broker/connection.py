"""PAGEMILL_REDIS_URL, read in one place: left to themselves, Celery and redis-py disagree on it."""

import ssl
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from pagemill_core.errors import SetupError

SOCKET_TIMEOUT_SECONDS = 5

_SERVER = {"host": "localhost", "port": 6379, "db": 0, "username": "", "password": ""}
_TLS = (
    "ssl_ca_certs",
    "ssl_ca_path",
    "ssl_ca_data",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_password",
    "ssl_ciphers",
    "ssl_cert_reqs",
    "ssl_check_hostname",
)
_CLUSTER_REPLIES = (
    redis.exceptions.ClusterCrossSlotError,
    redis.exceptions.ClusterDownError,
    redis.exceptions.AskError,
)
_PASSING = ("replica", "MASTER", "maxmemory", "BUSY")


class RedisAddress:
    def __init__(self, url: str) -> None:
        try:
            given: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        except ValueError:
            raise _unusable("check its parameters, and percent-encode the password") from None
        is_tls = given.pop("connection_class", None) is not None
        if urlsplit(url).path.strip("/") and "db" not in given:
            raise _unusable("its path must be a database's number, such as /0")
        if given.keys() - {*_SERVER, *_TLS}:
            raise _unusable(f"its parameters can only be {', '.join(_TLS)}")
        tls = {name: given.pop(name) for name in _TLS if name in given}
        if tls and not is_tls:
            raise _unusable("its ssl_ parameters need a URL that starts with rediss://")
        self._server: dict[str, Any] = _SERVER | given
        self.tls = _checked_tls(tls) if is_tls else {}
        """Arguments of redis-py's connections. Empty without TLS."""

    @property
    def plain_url(self) -> str:
        """Without the TLS parameters."""
        user, password = (quote(self._server[name], safe="") for name in ("username", "password"))
        host, port, number = (self._server[name] for name in ("host", "port", "db"))
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return f"{'rediss' if self.tls else 'redis'}://{user}:{password}@{place}/{number}"

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(
            self.plain_url,
            socket_timeout=SOCKET_TIMEOUT_SECONDS,
            socket_connect_timeout=SOCKET_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 1),
            **self.tls,
        )

    def subscriber(self) -> redis.asyncio.Redis:
        return redis.asyncio.Redis.from_url(
            self.plain_url, socket_keepalive=True, health_check_interval=15, **self.tls
        )


def _checked_tls(given: dict[str, Any]) -> dict[str, Any]:
    # Celery's documents write CERT_NONE, and redis-py's none.
    mode = given.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if mode not in ("required", "optional", "none"):
        raise _unusable("of its parameters, ssl_cert_reqs must be `required` or `none`")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if file := given.get("ssl_ca_certs"):
            context.load_verify_locations(file)
        if file := given.get("ssl_certfile"):
            context.load_cert_chain(file, given.get("ssl_keyfile"), given.get("ssl_password", ""))
    except OSError as error:
        raise _unusable(f"{file} or its key cannot be loaded as PEM ({error.strerror})") from None
    is_verified = mode != "none"
    return given | {
        "ssl_cert_reqs": ssl.CERT_REQUIRED if is_verified else ssl.CERT_NONE,
        "ssl_check_hostname": is_verified and given.get("ssl_check_hostname", True),
    }


def _unusable(reason: str) -> SetupError:
    return SetupError(f"PAGEMILL_REDIS_URL cannot be used: {reason}.")


def check_server(client: redis.Redis) -> None:
    """Raises a RedisError unless tickets can move. A ping would pass on a replica or a cluster."""
    try:
        # Like a consumer's wait: a write, on keys of different slots. These two never exist.
        client.rpoplpush("pagemill.check.from", "pagemill.check.to")
    except redis.ReadOnlyError:
        client.connection_pool.disconnect(inuse_connections=False)
        raise


@dataclass(frozen=True, slots=True)
class Fault:
    cause: str
    remedy: str


def lasting_fault(error: redis.RedisError) -> Fault | None:
    """None for what may pass: an outage, a failover, a lack of memory."""
    cause = f"{str(error).removesuffix('.')}."
    match error.__context__:
        case ssl.SSLCertVerificationError(verify_message=reason):
            return Fault(
                f"Redis's certificate cannot be trusted ({reason}).",
                "Use a host name that is in the certificate, and for a private CA add "
                "?ssl_ca_certs=/path/to/ca.pem to PAGEMILL_REDIS_URL.",
            )
        case ssl.SSLError(errno=ssl.SSL_ERROR_SSL, reason=reason):
            return Fault(
                f"The TLS handshake failed ({reason}).",
                "Check that the port speaks TLS. If Redis wants a client's certificate, add "
                "ssl_certfile and ssl_keyfile to PAGEMILL_REDIS_URL.",
            )
    if isinstance(error, _CLUSTER_REPLIES) or "cluster mode" in cause:
        return Fault(
            "Redis runs in cluster mode, in which Celery cannot take tickets.",
            "Use a Redis with cluster mode off: one small node is enough.",
        )
    if isinstance(error, redis.AuthenticationError):
        return Fault(cause, "Correct the password in PAGEMILL_REDIS_URL.")
    if "DB index" in cause:
        return Fault(cause, "Correct the database number in PAGEMILL_REDIS_URL.")
    if isinstance(error, redis.ResponseError) and not any(sign in cause for sign in _PASSING):
        return Fault(cause, "Let this host and this user of Redis read and write.")
    return None
