"""A worker process: its share of the sidecar, its heartbeat and its drain."""

import math
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from functools import partial

import structlog

from pagemill_core.broker.messages import Ticket, extraction_queue, page_queue
from pagemill_core.ids import new_id
from pagemill_core.ledger.fleet import registry
from pagemill_core.ledger.fleet.servers import Server
from pagemill_core.ledger.pages.claims import Claimant
from pagemill_core.postgres.database import DatabaseUnavailable
from pagemill_core.services import Services
from pagemill_worker.cores import usable_cores
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.page_worker.extraction_task import ExtractionTask
from pagemill_worker.page_worker.known_page import read_test_page
from pagemill_worker.page_worker.readiness import Readiness
from pagemill_worker.page_worker.server_watch import ServerWatch
from pagemill_worker.page_worker.sidecar_link import SidecarLink
from pagemill_worker.page_worker.task import PageTask
from pagemill_worker.profiles.profile import Profile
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

PACE_SECONDS = 30
HAND_BACK_SECONDS = 5
# Threads are made as pages need them, so this costs nothing until a server has that many slots.
MOST_SLOTS = 4096


def slot_share(slots: int, place: int, sharers: int) -> int:
    """The shares add up to the sidecar's slots, except that nobody gets none."""
    return max(1, slots // sharers + (place < slots % sharers))


def requests_for_vllm(slots: int) -> int:
    """vLLM prepares an image before it gives it a slot, so a few must be ready when one frees."""
    return slots + max(2, math.ceil(slots / 8))


def pages_at_once(requests: int) -> int:
    """Beyond those at the server, a few pages are being rendered or stored, to follow at once."""
    return requests + max(2, math.ceil(requests / 4))


class Worker:
    def __init__(
        self, services: Services, profile: Profile, sidecar: SidecarLink, concurrency: int | None
    ) -> None:
        settings = services.settings
        self._services, self._profile, self._sidecar = services, profile, sidecar
        self._concurrency = concurrency
        self._id, self._name = new_id("wkr"), socket.gethostname()
        self._is_draining = False
        self._assignment = registry.WorkerAssignment(drain=False, place=0, sharers=1)
        self._serving = 0
        self._lock = threading.Lock()
        self._progress: deque[tuple[float, int]] = deque(maxlen=PACE_SECONDS)

        self._share = concurrency or sidecar.slots
        self._slots = Slots(self._share)
        self._server = server = ModelClient(
            sidecar.url,
            api_key=settings.server_api_key,
            timeout_seconds=settings.request_timeout_seconds,
            slots=self._slots,
        )
        # One more than the cores, which works while another waits for its next page. Two at least,
        # so that one page that is slow to render holds up no other.
        renderers = settings.render_processes or max(2, min(usable_cores() + 1, self._share, 8))
        self._documents = LocalDocuments(services, renderers)
        self._readiness = Readiness(
            server,
            profile,
            services.storage,
            revive=sidecar.revive,
            on_change=self._readiness_changed,
        )
        self._watch = ServerWatch(
            services.database,
            Server(profile.name, sidecar.identity),
            server,
            partial(read_test_page, profile, self._documents.decoder),
            is_enabled=settings.quarantine and profile.reads_pages,
            on_change=self._readiness_changed,
        )
        claimant = Claimant(
            services.database,
            model=profile.name,
            worker=registry.full_name(self._id, self._name),
            sidecar=sidecar.identity,
            lease_seconds=settings.lease_seconds,
        )
        self._task = PageTask(
            services, claimant, profile, server, self._documents, self._readiness, self._watch
        )
        extraction = ExtractionTask(services, profile, server, self._readiness)
        self._tasks: dict[str, PageTask | ExtractionTask] = {}
        if profile.reads_pages:
            self._tasks[page_queue(profile.name)] = self._task
        if profile.extracts:
            self._tasks[extraction_queue(profile.name)] = extraction
        threads = pages_at_once(requests_for_vllm(max(self._share, MOST_SLOTS)))
        self._consumer = TicketConsumer(settings.redis_url, self._tasks, self._serve, threads)
        metrics.SLOTS.labels(profile.name).set_function(lambda: self._share)
        metrics.SLOTS_IN_USE.labels(profile.name).set_function(lambda: self._slots_in_use)

    def run(self, signals: StopSignals) -> None:
        log.info("worker started", id=self._id, model=self._profile.name, server=self._sidecar.name)
        self._heartbeat = Repeater("heartbeat", 1, self._beat)
        self._consumer.start()
        self._readiness.start()
        self._watch.start()
        try:
            while not (signals.count or self._is_draining or self._readiness.fatal):
                if not self._consumer.is_alive:
                    raise RuntimeError("the Celery consumer has stopped")
                if self._readiness.is_server_hung or self._watch.must_be_empty:
                    self._hand_back()
                time.sleep(0.1)
        finally:
            self._drain(signals)
        if self._readiness.fatal:
            raise self._readiness.fatal

    @property
    def _state(self) -> registry.WorkerState:
        if self._is_draining:
            return "draining"
        return "ready" if self._readiness.is_ready and self._watch.takes_pages else "waiting"

    @property
    def _capacity(self) -> int:
        return pages_at_once(self._slots.size) if self._state == "ready" else 0

    @property
    def _slots_in_use(self) -> int:
        """Requests beyond the share wait in the server."""
        return min(self._slots.in_use, self._share)

    def _serve(self, queue: str) -> None:
        with self._lock:
            is_open = self._state == "ready"
            self._serving += is_open
        if not is_open:
            self._services.broker.publish([Ticket(queue)])
            return
        try:
            if isinstance(task := self._tasks[queue], PageTask):
                self._read_pages()
            else:
                task.run()
        finally:
            with self._lock:
                self._serving -= 1

    def _read_pages(self) -> None:
        """Page after page, which spares each the cost of a ticket."""
        has_more = self._task.run(spends_ticket=True)
        # Where extractions share the places, each is given up for the next ticket of either kind.
        while has_more and len(self._tasks) == 1 and self._serving <= self._capacity:
            has_more = self._task.run(spends_ticket=False)

    def _hand_back(self) -> None:
        for task in self._tasks.values():
            task.leases.cancel_all()

    def _readiness_changed(self) -> None:
        self._adjust_intake()
        self._heartbeat.run_now()
        if self._state == "ready":
            self._services.broker.publish([Ticket(queue) for queue in self._tasks])

    def _adjust_intake(self) -> None:
        with self._lock:
            if self._concurrency is None:
                self._take_share()
            self._consumer.set_capacity(self._capacity)

    def _beat(self) -> None:
        for task in self._tasks.values():
            task.leases.renew()
        self._watch.report(is_ready=self._readiness.is_ready and not self._is_draining)
        report = registry.WorkerReport(
            id=self._id,
            name=self._name,
            model=self._profile.name,
            sidecar=self._sidecar.identity,
            state=self._state,
            slots=self._share,
            in_flight=self._slots_in_use,
            pages_per_second=self._pace(),
        )
        self._assignment = registry.report_worker(self._services.database, report)
        self._is_draining |= self._assignment.drain
        self._adjust_intake()

    def _take_share(self) -> None:
        info, assignment = self._server.info, self._assignment
        slots = info.slots if info.slots and self._sidecar.is_assumed else self._sidecar.slots
        requests = requests_for_vllm(slots) if info.is_vllm else slots
        self._share = slot_share(slots, assignment.place, assignment.sharers)
        self._slots.resize(slot_share(requests, assignment.place, assignment.sharers))

    def _pace(self) -> float:
        now, finished = time.monotonic(), self._task.pages_finished
        self._progress.append((now, finished))
        then, finished_then = self._progress[0]
        return (finished - finished_then) / max(now - then, 1)

    def _drain(self, signals: StopSignals) -> None:
        """Pages at the model are finished, for a while; the others go back at once."""
        log.info("draining", pages=self._serving)
        self._is_draining = True
        self._watch.stop()
        self._readiness_changed()
        self._slots.admit_only_begun_pages()
        wait_for(
            lambda: not self._serving or signals.count > 1, self._services.settings.drain_seconds
        )
        self._hand_back()
        self._documents.close()
        wait_for(lambda: not self._serving, HAND_BACK_SECONDS)
        stop_waiting_out_outages()
        self._consumer.stop()
        self._heartbeat.stop()
        with suppress(DatabaseUnavailable):
            registry.remove_worker(self._services.database, self._id)
        log.info("worker stopped")
