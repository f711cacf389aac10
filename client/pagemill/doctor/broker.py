"""Checks of Redis."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from pagemill.doctor.finding import Finding, remedy_for
from pagemill_core.broker import SOCKET_TIMEOUT_SECONDS
from pagemill_core.settings import Settings

_REDIS_REFUSALS: dict[tuple[str, ...], str] = {
    ("password", "uthenticat"): "Correct the password in PAGEMILL_REDIS_URL.",
    ("read only",): "Point PAGEMILL_REDIS_URL at the primary, not at a replica.",
    ("DB index",): "Correct the database number in PAGEMILL_REDIS_URL.",
    ("maxmemory",): "Give Redis more memory, or flush it: the ledger restores every message.",
}


def check_broker(settings: Settings) -> Finding:
    try:
        with redis.Redis.from_url(
            settings.redis_url,
            socket_timeout=SOCKET_TIMEOUT_SECONDS,
            socket_connect_timeout=SOCKET_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        ) as client:
            # A replica, or a Redis that is full, still answers a ping.
            client.set("pagemill-doctor", "", ex=1)
    except redis.RedisError as error:
        otherwise = "Start Redis, or correct the host and port in PAGEMILL_REDIS_URL."
        remedy = remedy_for(str(error), _REDIS_REFUSALS, otherwise)
        return Finding("broker", "failed", str(error), remedy)
    except (TypeError, ValueError) as error:
        return Finding("broker", "failed", str(error), "Check PAGEMILL_REDIS_URL's parameters.")
    return Finding("broker", "ok", "Redis takes writes.")
