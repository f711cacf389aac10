"""A coordinator process. Any number may run."""

import itertools
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import structlog

from pagemill_core.broker.messages import (
    BATCH_QUEUE,
    NATIVE_QUEUE,
    PREVIEW_QUEUE,
    WEBHOOK_QUEUE,
    stage_queue,
)
from pagemill_core.ledger.sweep import sweep
from pagemill_core.ledger.tenants.waiting_limit import release_held_jobs
from pagemill_core.ledger.webhooks.clear_urls import seal_clear_urls
from pagemill_core.services import Services
from pagemill_worker.coordinator.batches import batch_bulkhead
from pagemill_worker.coordinator.bulkhead import Bulkhead
from pagemill_worker.coordinator.native_pages import native_bulkhead
from pagemill_worker.coordinator.previews import preview_bulkhead
from pagemill_worker.coordinator.stages.pdf_export import PdfExporter
from pagemill_worker.coordinator.stages.runner import SPLIT_PROCESSES, stage_bulkheads
from pagemill_worker.coordinator.sweeps.file_sweep import FileSweep
from pagemill_worker.coordinator.sweeps.orphan_sweep import sweep_orphans
from pagemill_worker.coordinator.webhooks.deliveries import webhook_bulkhead
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.consumer import TicketConsumer
from pagemill_worker.runtime.lifetime import (
    Repeater,
    StopSignals,
    stop_waiting_out_outages,
    wait_for,
)
from pagemill_worker.runtime.local_documents import LocalDocuments

log = structlog.get_logger()

FINISH_SECONDS = 3
SEALING_SECONDS = 10
SWEEPS_A_TIDYING = 10
# For tickets that find their bulkhead full, and so end at once.
SPARE_THREADS = 4


class Coordinator:
    def __init__(self, services: Services) -> None:
        self._services, self._sweeps = services, itertools.count()
        self._documents = LocalDocuments(services, SPLIT_PROCESSES)
        self._exporter = PdfExporter(services, self._documents)
        self._bulkheads: dict[str, Bulkhead[Any]] = {
            **stage_bulkheads(services, self._documents, self._exporter),
            NATIVE_QUEUE: native_bulkhead(services, self._documents),
            WEBHOOK_QUEUE: webhook_bulkhead(services),
            BATCH_QUEUE: batch_bulkhead(services),
            PREVIEW_QUEUE: preview_bulkhead(services, self._documents),
        }

    def run(self, signals: StopSignals) -> None:
        database, settings = self._services.database, self._services.settings
        limit = settings.max_waiting_pages
        threads = sum(bulkhead.threads for bulkhead in self._bulkheads.values()) + SPARE_THREADS
        consumer = TicketConsumer(settings.redis_url, self._bulkheads, self._serve, threads)
        consumer.set_capacity(threads)
        consumer.start()
        loops = (
            Repeater("heartbeat", 1, self._renew),
            Repeater("sweeper", 1, self._sweep),
            Repeater("orphan sweep", 1, self._as_owner(lambda: sweep_orphans(self._services))),
            Repeater("file sweep", 1, self._as_owner(FileSweep(self._services).step)),
            Repeater("waiting limit", 1, lambda: release_held_jobs(database, limit=limit)),
            Repeater(
                "url sealing",
                SEALING_SECONDS,
                lambda: seal_clear_urls(database, self._services.vault),
            ),
        )
        log.info("coordinator started")
        try:
            while not signals.count:
                if not consumer.is_alive:
                    raise RuntimeError("the Celery consumer has stopped")
                time.sleep(0.1)
        finally:
            consumer.set_capacity(0)
            self._finish_or_hand_back()
            stop_waiting_out_outages()
            consumer.stop()
            for loop in loops:
                loop.stop()
            log.info("coordinator stopped")

    def _serve(self, queue: str) -> None:
        """A copy of the database must not repeat its original's fetches, outputs and webhooks."""
        ownership = self._services.ownership
        if ownership.is_owner if queue == stage_queue("purge") else ownership.may_write:
            self._bulkheads[queue].serve()

    def _as_owner(self, step: Callable[[], None]) -> Callable[[], None]:
        return lambda: step() if self._services.ownership.is_owner else None

    def _renew(self) -> None:
        for bulkhead in self._bulkheads.values():
            bulkhead.leases.renew()

    def _sweep(self) -> None:
        ownership, settings = self._services.ownership, self._services.settings
        # A copy keeps the time of its original's last sweep, which is evidence of what it is.
        if not ownership.may_write:
            return
        expired = sweep(
            self._services.database,
            lease_seconds=settings.lease_seconds,
            retention_days=settings.retention_days,
            is_owner=ownership.is_owner,
            tidies=next(self._sweeps) % SWEEPS_A_TIDYING == 0,
        )
        for kind, count in asdict(expired).items():
            metrics.LEASES_EXPIRED.labels(kind).inc(count)
            if count:
                log.warning("leases expired", kind=kind, count=count)

    def _finish_or_hand_back(self) -> None:
        def is_idle() -> bool:
            return not any(bulkhead.leases.claims() for bulkhead in self._bulkheads.values())

        for bulkhead in self._bulkheads.values():
            bulkhead.is_open = False
        wait_for(is_idle, FINISH_SECONDS)
        for bulkhead in self._bulkheads.values():
            bulkhead.leases.cancel_all()
        self._exporter.close()
        self._documents.close()
        wait_for(is_idle, FINISH_SECONDS)
