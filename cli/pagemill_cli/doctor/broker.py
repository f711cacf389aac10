"""Checks of Redis."""

import redis

from pagemill_cli.doctor.finding import Finding, remedy_for
from pagemill_core.broker.connection import RedisAddress, check_server, lasting_fault
from pagemill_core.errors import SetupError
from pagemill_core.settings import Settings

_PASSING_FAULTS: dict[tuple[str, ...], str] = {
    ("read only",): "Point PAGEMILL_REDIS_URL at the primary, not at a replica.",
    ("maxmemory",): "Give Redis more memory, or flush it: the ledger restores every message.",
}


def check_broker(settings: Settings) -> Finding:
    try:
        address = RedisAddress(settings.redis_url)
        with address.client() as client:
            check_server(client)
    except SetupError as error:
        return Finding("broker", "failed", error.detail, "Check PAGEMILL_REDIS_URL's parameters.")
    except redis.RedisError as error:
        if fault := lasting_fault(error):
            return Finding("broker", "failed", fault.cause, fault.remedy)
        otherwise = "Start Redis, or correct the scheme, host and port in PAGEMILL_REDIS_URL."
        remedy = remedy_for(str(error), _PASSING_FAULTS, otherwise)
        return Finding("broker", "failed", str(error), remedy)
    if address.tls and not address.tls["ssl_check_hostname"]:
        return Finding(
            "broker",
            "warning",
            "Redis takes writes, but PAGEMILL_REDIS_URL turns the check of its certificate off.",
            "Remove ssl_cert_reqs and ssl_check_hostname; name a private CA with ssl_ca_certs.",
        )
    return Finding("broker", "ok", "Redis takes writes.")
