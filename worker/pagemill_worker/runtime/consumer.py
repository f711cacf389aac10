"""A Celery worker on a thread pool, whose intake follows what the process can take right now."""

import socket
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from celery import bootsteps
from celery.exceptions import WorkerShutdown

from pagemill_core.broker.celery_app import celery_app
from pagemill_core.broker.messages import TICKET_TASK
from pagemill_core.ids import new_id
from pagemill_core.postgres.database import DatabaseUnavailable


class TicketConsumer:
    """Celery runs beside the main thread, which keeps the signals and decides when to leave."""

    def __init__(
        self, redis_url: str, queues: Collection[str], serve: Callable[[str], None], threads: int
    ) -> None:
        self._queues = list(queues)
        self._capacity = 0
        self._is_stopping = False
        self._consumer: Any = None
        """Celery's own, while it is connected."""
        owner = self

        class Intake(bootsteps.StartStopStep):
            requires = ("celery.worker.consumer.tasks:Tasks",)

            def start(self, parent: Any) -> None:
                # The sweeper replaces lost tickets; kombu would dump them into temporary files.
                parent.task_consumer.channel.do_restore = False
                owner._consumer = parent
                owner._adjust_soon()

            def stop(self, parent: Any) -> None:
                owner._consumer = None

        app: Any = celery_app(redis_url)
        # A lost connection is tried again each second, not after ever longer pauses.
        app.conf.broker_transport_options |= {"interval_start": 0.2, "interval_max": 1}
        app.steps["consumer"].add(Intake)

        def ticket(queue: str) -> None:
            # The heartbeat reports the outage, and the sweeper replaces the ticket.
            with suppress(DatabaseUnavailable):
                serve(queue)

        app.task(name=TICKET_TASK, shared=False)(ticket)
        # The pool's threads look for the task in the default app.
        app.set_default()
        self._worker = app.WorkController(
            hostname=f"{new_id('pagemill')}@{socket.gethostname()}",
            pool_cls="threads",
            concurrency=threads,
            queues=self._queues,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        self._thread = threading.Thread(target=self._worker.start, name="celery", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def set_capacity(self, tickets: int) -> None:
        """How many tickets to hold at once. At 0 they all stay in Redis, for other nodes."""
        if tickets != self._capacity:
            self._capacity = tickets
            self._adjust_soon()

    def stop(self) -> None:
        self._is_stopping = True
        self._adjust_soon()
        # With Redis down Celery never finishes closing, and has nothing that we would miss.
        self._thread.join(timeout=2)

    def _adjust_soon(self) -> None:
        if consumer := self._consumer:
            consumer.hub.call_soon(self._adjust)

    def _adjust(self) -> None:
        """On Celery's thread, and again after each reconnection."""
        if not (consumer := self._consumer):
            return
        if self._is_stopping:
            self._consumer = None
            raise WorkerShutdown
        if capacity := self._capacity:
            consumer.task_consumer.qos(prefetch_count=capacity)
        for queue in self._queues:
            if capacity:
                consumer.add_task_queue(queue)
            else:
                consumer.cancel_task_queue(queue)
