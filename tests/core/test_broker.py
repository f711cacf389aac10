"""What the broker puts into Redis. The sweeper would hide its losses from any other test."""

import json
from contextlib import closing

import pytest
import redis
from structlog.testing import capture_logs

from pagemill_core.broker.messages import JOB_CHANNEL, JobChanged, Ticket, TopUp
from pagemill_core.broker.publisher import Broker
from pagemill_core.ids import new_id
from tests.support.redis_servers import running_redis
from tests.support.standby import frozen
from tests.support.waiting import wait_until


@pytest.fixture
def url(servers):
    return servers.env["PAGEMILL_REDIS_URL"]


def test_every_notice_arrives_though_progress_is_sent_in_bundles(url):
    heard = set()

    def has_heard(message):
        while notice := channel.get_message(ignore_subscribe_messages=True):
            heard.update(JobChanged(*change) for change in json.loads(notice["data"]))
        return message in heard

    with redis.Redis.from_url(url).pubsub() as channel, closing(Broker(url)) as broker:
        channel.subscribe(JOB_CHANNEL)
        assert channel.get_message(timeout=60)["type"] == "subscribe"
        for is_final in (False, False, True, False):
            broker.publish([message := JobChanged(new_id("job"), is_final)])
            wait_until(lambda message=message: has_heard(message))


def test_a_ticket_adds_to_a_queue_and_a_top_up_only_fills_it(url, monkeypatch):
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "of-another-program")
    queue = new_id("queue")

    with redis.Redis.from_url(url) as client, closing(Broker(url)) as broker:
        for messages, length in (
            ([Ticket(queue)] * 2, 2),
            ([TopUp(queue, 5)], 5),
            ([TopUp(queue, 3), Ticket(queue)], 6),
            ([TopUp(queue, 8)] * 3, 8),
        ):
            broker.publish(messages)
            wait_until(lambda length=length: client.llen(queue) == length)
        client.delete(queue)


@pytest.mark.slow
@pytest.mark.parametrize("was_connected", [False, True])
def test_a_frozen_redis_is_given_up_and_takes_tickets_once_it_thaws(tmp_path, was_connected):
    with (
        running_redis(tmp_path) as port,
        redis.Redis("127.0.0.1", port) as client,
        closing(Broker(f"redis://127.0.0.1:{port}")) as broker,
    ):
        if was_connected:
            broker.publish([Ticket("before")])
            wait_until(lambda: client.llen("before"))

        with capture_logs() as logs, frozen(client.info("server")["process_id"]):
            broker.publish([Ticket("during")])
            assert "redis takes no tickets" in wait_until(lambda: logs)[0]["event"]
        broker.publish([Ticket("after")] * 2)

        wait_until(lambda: client.llen("after") == 2)
