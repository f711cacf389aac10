"""What the consumer takes from Redis. The sweeper would hide its losses from any other test."""

import base64
import json
import threading
from contextlib import closing

import pytest
import redis

from pagemill_core.broker.messages import Ticket
from pagemill_core.broker.publisher import Broker
from pagemill_core.ids import new_id
from pagemill_worker.runtime.consumer import TicketConsumer
from tests.support.redis_servers import running_redis
from tests.support.waiting import wait_until


class Queue:
    """A queue and its consumer, whose tickets last until `finish` is set."""

    def __init__(self, url):
        self.name, self.redis = new_id("queue"), redis.Redis.from_url(url)
        self.served, self.finish = [], threading.Event()
        self.consumer = TicketConsumer(url, [self.name], self._serve, threads=8)

    def _serve(self, name):
        self.served.append(name)
        self.finish.wait()

    def counts(self):
        """Tickets that were taken, and tickets that wait."""
        return len(self.served), self.redis.llen(self.name)

    def is_awaited(self):
        return self.redis.info("clients")["blocked_clients"] > 0

    def stop(self):
        self.finish.set()
        self.consumer.stop()
        wait_until(lambda: not self.consumer.is_alive)


@pytest.fixture
def url(tmp_path):
    with running_redis(tmp_path) as port:
        yield f"redis://127.0.0.1:{port}"


@pytest.fixture
def broker(url):
    with closing(Broker(url)) as broker:
        yield broker


@pytest.fixture
def queue(url):
    queue = Queue(url)
    queue.consumer.start()
    yield queue
    queue.stop()
    queue.redis.close()


def test_intake_follows_the_capacity_and_a_pause_leaves_the_rest_for_others(broker, queue):
    broker.publish([Ticket(queue.name)] * 7)

    for capacity in (0, 2, 0, 5):
        queue.consumer.set_capacity(capacity)
        taken = max(capacity, len(queue.served))
        wait_until(lambda taken=taken: queue.counts() == (taken, 7 - taken))
    queue.consumer.set_capacity(0)
    queue.stop()

    assert queue.counts() == (5, 2)


def test_a_ticket_that_arrives_just_after_a_pause_is_not_lost(broker, queue):
    queue.consumer.set_capacity(1)
    wait_until(queue.is_awaited)

    queue.consumer.set_capacity(0)
    broker.publish([Ticket(queue.name)])

    wait_until(lambda: sum(queue.counts()) == 1)


@pytest.mark.filterwarnings("ignore::celery.exceptions.CPendingDeprecationWarning")
def test_the_capacity_outlasts_a_lost_connection(broker, queue):
    queue.consumer.set_capacity(2)
    wait_until(queue.is_awaited)

    queue.redis.client_kill_filter(_type="normal")
    wait_until(queue.is_awaited)
    broker.publish([Ticket(queue.name)] * 5)
    wait_until(lambda: queue.counts() == (2, 3))
    queue.consumer.set_capacity(0)
    queue.stop()

    assert queue.counts() == (2, 3)


def test_a_ticket_of_the_first_release_is_served(queue):
    ticket = {
        "body": base64.b64encode(json.dumps([[queue.name], {}, {}]).encode()).decode(),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {"lang": "py", "task": "pagemill.ticket", "id": "ticket_1"},
        "properties": {
            "delivery_mode": 2,
            "delivery_info": {"exchange": "", "routing_key": queue.name},
            "priority": 0,
            "body_encoding": "base64",
            "delivery_tag": "1",
        },
    }
    queue.consumer.set_capacity(1)

    queue.redis.lpush(queue.name, json.dumps(ticket))

    assert wait_until(lambda: queue.served) == [queue.name]
