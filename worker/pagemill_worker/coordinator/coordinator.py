"""A coordinator process. Any number may run."""

import time
from dataclasses import asdict
from typing import Any

import structlog

from pagemill_core.ledger.sweep import sweep
from pagemill_core.messages import BATCH_QUEUE, PREVIEW_QUEUE, WEBHOOK_QUEUE, stage_queue
from pagemill_core.services import Services
from pagemill_worker.coordinator.batches import batch_desk
from pagemill_worker.coordinator.deliveries import webhook_desk
from pagemill_worker.coordinator.desk import Desk
from pagemill_worker.coordinator.file_sweep import FileSweep
from pagemill_worker.coordinator.job_stages import SPLIT_PROCESSES, stage_desks
from pagemill_worker.coordinator.orphan_sweep import sweep_orphans
from pagemill_worker.coordinator.previews import preview_desk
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
# For tickets that find their desk full, and so end at once.
SPARE_THREADS = 4


class Coordinator:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._documents = LocalDocuments(services, SPLIT_PROCESSES)
        self._desks: dict[str, Desk[Any]] = {
            stage_queue(stage): desk
            for stage, desk in stage_desks(services, self._documents).items()
        }
        self._desks[WEBHOOK_QUEUE] = webhook_desk(services)
        self._desks[BATCH_QUEUE] = batch_desk(services)
        self._desks[PREVIEW_QUEUE] = preview_desk(services, self._documents)

    def run(self, signals: StopSignals) -> None:
        threads = sum(desk.threads for desk in self._desks.values()) + SPARE_THREADS
        consumer = TicketConsumer(
            self._services.settings.redis_url,
            self._desks,
            lambda queue: self._desks[queue].serve(),
            threads,
        )
        consumer.set_capacity(threads)
        consumer.start()
        loops = (
            Repeater("heartbeat", 1, self._renew),
            Repeater("sweeper", 1, self._sweep),
            Repeater("orphan sweep", 1, lambda: sweep_orphans(self._services)),
            Repeater("file sweep", 1, FileSweep(self._services).step),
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

    def _renew(self) -> None:
        for desk in self._desks.values():
            desk.holds.renew()

    def _sweep(self) -> None:
        expired = sweep(
            self._services.database, lease_seconds=self._services.settings.lease_seconds
        )
        for kind, count in asdict(expired).items():
            metrics.LEASES_EXPIRED.labels(kind).inc(count)
            if count:
                log.warning("leases expired", kind=kind, count=count)

    def _finish_or_hand_back(self) -> None:
        def is_idle() -> bool:
            return not any(desk.holds.claims() for desk in self._desks.values())

        for desk in self._desks.values():
            desk.is_open = False
        wait_for(is_idle, FINISH_SECONDS)
        for desk in self._desks.values():
            desk.holds.cancel_all()
        self._documents.close()
        wait_for(is_idle, FINISH_SECONDS)
