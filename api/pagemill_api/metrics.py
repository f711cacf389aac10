"""The ledger's levels, read when scraped, and this process's own requests."""

import time
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagemill_api.estimates import Estimates
from pagemill_api.waiting import JobWatch
from pagemill_core.errors import Unavailable
from pagemill_core.ledger.fleet.backlogs import read_backlogs
from pagemill_core.ledger.fleet.registry import model_loads
from pagemill_core.ledger.fleet.servers import quarantined_servers
from pagemill_core.services import Services

_PER_MODEL = {
    "waiting_pages": "Pages that wait for a worker.",
    "running_pages": "Pages that workers hold.",
    "oldest_waiting_seconds": "Age of the page that has waited longest.",
    "workers": "Live workers with their model loaded.",
    "slots": "Requests that those workers may keep in flight.",
    "slots_in_use": "Requests in flight.",
}
_OVERALL = {
    "webhook_backlog": "Webhooks not yet delivered or given up.",
    "webhook_overdue_seconds": "How long the most overdue webhook has been due.",
    "coordinator_backlog": "Jobs that wait to be fetched, split, assembled or tidied.",
    "sweep_age_seconds": "Time since a coordinator last swept.",
    "bucket_owned": "1 while this database owns its bucket.",
    "oldest_snapshot_seconds": "Age of the oldest snapshot in the database, which slows claims.",
}
_METHODS = ("GET", "POST", "PUT", "DELETE")


class _Levels(Collector):
    def __init__(self, services: Services, watch: JobWatch, estimates: Estimates) -> None:
        self._services, self._watch, self._estimates = services, watch, estimates

    def collect(self) -> Iterator[GaugeMetricFamily]:
        services = self._services
        yield _gauge("waiting_clients", "In ?wait= or a stream.", self._watch.waiter_count())
        yield _gauge("redis_up", "1 while Redis takes writes.", services.broker.takes_tickets())
        room = GaugeMetricFamily(
            "pagemill_disk_room_bytes", "Bytes left until new work is refused.", labels=["path"]
        )
        with suppress(Unavailable):
            for disk in services.disks.measure():
                room.add_metric([str(disk.path)], disk.room)
        yield room
        try:
            loads, backlogs = model_loads(services.database), read_backlogs(services.database)
            sick, forecast = quarantined_servers(services.database), self._estimates.forecast()
        except Unavailable:
            # No levels at all: zeros would scale the fleet down.
            yield _gauge("database_up", "1 while Postgres takes writes.", 0)
            return
        yield _gauge("database_up", "1 while Postgres takes writes.", 1)
        for name, meaning in _PER_MODEL.items():
            family = GaugeMetricFamily(f"pagemill_{name}", meaning, labels=["model"])
            for load in loads:
                family.add_metric([load.name], getattr(load, name))
            yield family
        backlog = GaugeMetricFamily(
            "pagemill_backlog_seconds", "Estimated time to read all pages.", labels=["model"]
        )
        for load in loads:
            if (seconds := forecast.backlog_seconds(load.name)) is not None:
                backlog.add_metric([load.name], seconds)
        yield backlog
        for name, meaning in _OVERALL.items():
            yield _gauge(name, meaning, getattr(backlogs, name))
        quarantined = GaugeMetricFamily(
            "pagemill_server_quarantined",
            "1 for each model server that is quarantined.",
            labels=["model", "server", "reason"],
        )
        for server in sick:
            quarantined.add_metric([server.model, server.sidecar, server.fault], 1)
        yield quarantined


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"pagemill_{name}", meaning, value=value)


def new_registry(services: Services, watch: JobWatch, estimates: Estimates) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Levels(services, watch, estimates))
    ProcessCollector(registry=registry)
    return registry


class CountRequests:
    """By route template, so that no id becomes a label."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter(
            "pagemill_http_requests", "Requests.", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "pagemill_http_request_seconds",
            "Time to a reply's end, waits and uploads included.",
            ["method", "route"],
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.monotonic(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "path", "other")
            self._requests.labels(method, route, status).inc()
            self._seconds.labels(method, route).observe(time.monotonic() - began)
