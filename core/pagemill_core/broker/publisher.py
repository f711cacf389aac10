"""The one place from which messages are published."""

import json
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import redis
import structlog
from kombu import Producer
from kombu.exceptions import KombuError

from pagemill_core.broker.celery_app import celery_app
from pagemill_core.broker.connection import RedisAddress, check_server, lasting_fault
from pagemill_core.broker.messages import (
    JOB_CHANNEL,
    TICKET_TASK,
    JobChanged,
    Message,
    Ticket,
    TopUp,
)
from pagemill_core.errors import SetupError

log = structlog.get_logger()

# One ticket is enough to start a consumer, which then claims until nothing is left.
MOST_TICKETS_AT_ONCE = 256
# These wait so long after the last of their kind, so that a busy process merges them.
PROGRESS_SECONDS, TOP_UP_SECONDS = 0.25, 0.1
# Redis needs no queue declared, and nothing shows a ticket's arguments or awaits its result.
_LEAN: dict[str, Any] = {"declare": [], "argsrepr": "", "kwargsrepr": "", "ignore_result": True}


@dataclass(slots=True)
class _Gathering:
    seconds: float
    messages: set[Message] = field(default_factory=set)
    due_at: float = 0


class Broker:
    """Publishes from a thread of its own, so that a dead or frozen Redis delays nobody."""

    def __init__(self, redis_url: str) -> None:
        self._celery = celery_app(redis_url)
        self._celery.conf.broker_transport_options["max_retries"] = 0
        self._producer = self._new_producer()
        self._redis = RedisAddress(redis_url).client()
        self._unsent: Counter[Message] = Counter()
        self._progress, self._top_ups = _Gathering(PROGRESS_SECONDS), _Gathering(TOP_UP_SECONDS)
        self._changed = threading.Condition()
        self._closing = False
        self._is_down = False
        self._thread = threading.Thread(target=self._run, name="broker", daemon=True)
        self._thread.start()

    def publish(self, messages: Sequence[Message]) -> None:
        with self._changed:
            for message in messages:
                if isinstance(message, TopUp):
                    self._gather(self._top_ups, message)
                elif isinstance(message, JobChanged) and not message.is_final:
                    self._gather(self._progress, message)
                else:
                    self._unsent[message] += 1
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

    def _gather(self, gathering: _Gathering, message: Message) -> None:
        if not gathering.messages:
            self._changed.notify()
        gathering.messages.add(message)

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
        self._producer.connection.release()
        self._producer = self._new_producer()

    def _new_producer(self) -> Any:
        """It connects when it first publishes. Untyped, as the stubs lack its `batch`."""
        return Producer(self._celery.connection_for_write(), auto_declare=False)

    def _next_batch(self) -> Counter[Message]:
        """Waits for one. It is empty once the broker is closed and all is sent."""
        with self._changed:
            while True:
                now, delays = time.monotonic(), []
                for each in (self._progress, self._top_ups):
                    if each.messages and (each.due_at <= now or self._closing):
                        self._unsent.update(each.messages)
                        each.messages, each.due_at = set(), now + each.seconds
                    elif each.messages:
                        delays.append(each.due_at - now)
                if self._unsent or self._closing:
                    batch, self._unsent = self._unsent, Counter()
                    return batch
                self._changed.wait(min(delays, default=None))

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
        with self._producer.batch():
            for _ in range(min(count, MOST_TICKETS_AT_ONCE)):
                self._celery.send_task(
                    TICKET_TASK, [queue], queue=queue, producer=self._producer, **_LEAN
                )
