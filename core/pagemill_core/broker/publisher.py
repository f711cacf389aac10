"""Celery and Redis: the one place from which messages are published."""

import json
import threading
import time
from collections import Counter
from collections.abc import Sequence

import redis
import structlog
from celery import Celery
from kombu import Connection, Producer
from kombu.exceptions import KombuError

from pagemill_core.broker.connection import (
    SOCKET_TIMEOUT_SECONDS,
    RedisAddress,
    check_server,
    lasting_fault,
)
from pagemill_core.broker.messages import (
    JOB_CHANNEL,
    TICKET_TASK,
    JobChanged,
    Message,
    Ticket,
    TopUp,
)
from pagemill_core.errors import SetupError
from pagemill_core.ids import new_id

log = structlog.get_logger()

# One ticket is enough to start a consumer, which then claims until nothing is left.
MOST_TICKETS_AT_ONCE = 256
# Notices of mere progress wait this long after the last, so that a busy process sends few.
PROGRESS_SECONDS = 0.05


def celery_app(redis_url: str) -> Celery:
    address = RedisAddress(redis_url)
    app = Celery("pagemill", set_as_current=False, fixups=[])
    app.conf.update(
        # Not `broker_url`, which another program's CELERY_BROKER_URL would override.
        broker_read_url=address.plain_url,
        broker_write_url=address.plain_url,
        broker_use_ssl=address.tls or False,
        accept_content=["json"],
        task_ignore_result=True,
        # Late acknowledgement makes the prefetch count the number of pages in progress.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "socket_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_connect_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_keepalive": True,
            # Acknowledge in memory: one that failed in Redis would cost its slot for good.
            "ack_emulation": False,
            # One list per queue, so that its length is the number of tickets.
            "priority_steps": [0],
        },
    )
    return app


class Broker:
    """Publishes from a thread of its own, so that a dead or frozen Redis delays nobody."""

    def __init__(self, redis_url: str) -> None:
        self._celery = celery_app(redis_url)
        self._celery.conf.broker_transport_options["max_retries"] = 0
        self._connection: Connection = self._celery.connection_for_write()
        self._redis = RedisAddress(redis_url).client()
        self._unsent: Counter[Message] = Counter()
        self._progress: set[Message] = set()
        self._progress_due_at = 0.0
        self._changed = threading.Condition()
        self._closing = False
        self._is_down = False
        self._thread = threading.Thread(target=self._run, name="broker", daemon=True)
        self._thread.start()

    def publish(self, messages: Sequence[Message]) -> None:
        with self._changed:
            had_progress = bool(self._progress)
            for message in messages:
                if isinstance(message, JobChanged) and not message.is_final:
                    self._progress.add(message)
                else:
                    self._unsent[message] += 1
            if self._unsent or not had_progress:
                self._changed.notify()

    def takes_tickets(self) -> bool:
        try:
            check_server(self._redis)
        except redis.RedisError:
            return False
        return True

    def check_setting(self) -> None:
        """Raises SetupError for what waiting will not mend. A Redis that is down may come up."""
        try:
            check_server(self._redis)
        except redis.RedisError as error:
            if fault := lasting_fault(error):
                raise SetupError(
                    f"PAGEMILL_REDIS_URL is refused: {fault.cause} {fault.remedy}"
                ) from None
            self._note_outage(error)

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(timeout=1)

    def _run(self) -> None:
        while batch := self._next_batch():
            try:
                self._send(batch)
                self._is_down = False
            except (redis.RedisError, KombuError, OSError) as error:
                self._note_outage(error)
                self._disconnect()
            except Exception:
                log.exception("publishing failed")

    def _note_outage(self, error: Exception) -> None:
        if not self._is_down:
            log.warning("redis takes no tickets; the sweeper will catch up", error=str(error))
        self._is_down = True

    def _disconnect(self) -> None:
        """After a failover the old connections stay open, to a node that is now a replica."""
        self._redis.connection_pool.disconnect(inuse_connections=False)
        self._connection.collect()
        self._connection = self._celery.connection_for_write()

    def _next_batch(self) -> Counter[Message]:
        """Waits for one. It is empty once the broker is closed and all is sent."""
        with self._changed:
            while True:
                delay = self._progress_due_at - time.monotonic()
                if self._progress and (delay <= 0 or self._closing):
                    self._unsent.update(self._progress)
                    self._progress.clear()
                    self._progress_due_at = time.monotonic() + PROGRESS_SECONDS
                if self._unsent or self._closing:
                    batch, self._unsent = self._unsent, Counter()
                    return batch
                self._changed.wait(delay if self._progress else None)

    def _send(self, batch: Counter[Message]) -> None:
        for message, count in batch.items():
            if isinstance(message, Ticket):
                self._send_tickets(message.queue, count)
            elif isinstance(message, TopUp):
                waiting = self._redis.llen(message.queue)
                self._send_tickets(message.queue, message.level - waiting)
        changes = [(m.job_id, m.is_final) for m in batch if isinstance(m, JobChanged)]
        if changes:
            self._redis.publish(JOB_CHANNEL, json.dumps(changes))

    def _send_tickets(self, queue: str, count: int) -> None:
        """In Celery's message protocol 2. `send_task` would triple the cost of the same."""
        if count <= 0:
            return
        arguments = json.dumps([[queue], {}, {}])
        producer = Producer(self._connection)
        for _ in range(min(count, MOST_TICKETS_AT_ONCE)):
            producer.publish(
                arguments,
                exchange="",
                routing_key=queue,
                content_type="application/json",
                content_encoding="utf-8",
                headers={"lang": "py", "task": TICKET_TASK, "id": new_id("ticket")},
            )
