"""The test plays KEDA's part, with the chart's own query and target."""

import json
import math
import queue
import re
import threading

import pytest
import requests

from tests.operations.tools import manifests
from tests.support import invoices
from tests.support.model_server import Hold, ScriptedServer, in_turn
from tests.support.numbered_pages import (
    expected_markdown,
    number_of,
    numbered_document,
    read_number,
)
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

MODEL, PAGES, SLOTS = "lightonocr-2", 60, 2


class Turnstile:
    """A script that holds every request until the test lets it through, oldest first."""

    def __init__(self):
        self._held = queue.Queue()

    def __call__(self, request):
        self._held.put(event := threading.Event())
        return Hold(event, then=read_number(request))

    def wait_until_holding(self, count):
        wait_until(lambda: self._held.qsize() == count, what=f"{count} requests")

    def let_through(self, count):
        for _ in range(count):
            self._held.get(timeout=60).set()


@pytest.mark.timeout(400)
def test_workers_go_from_0_to_3_to_1_to_0_and_back_and_no_page_is_read_twice(deploy):
    chart = manifests(autoscaling={"enabled": True}, poolDefaults={"pagesPerPod": 20})
    scaler = chart["ScaledObject", f"ocr-pagemill-pool-{MODEL}"]
    trigger = scaler["spec"]["triggers"][0]["metadata"]
    site, turnstile = deploy().start(), Turnstile()
    tenant = site.new_tenant()

    def signal():
        """Unfinished pages, and the pods that they call for."""
        (pages,) = site.database.one(trigger["query"])
        metrics = requests.get(f"{site.url}/metrics").text
        levels = re.findall(rf'_(?:waiting|running)_pages{{model="{MODEL}"}} (\S+)', metrics)
        assert sum(map(float, levels)) == pages
        return pages, math.ceil(pages / int(trigger["targetQueryValue"]))

    def read(count, *, until):
        turnstile.let_through(count)
        tenant.wait_for_counts(job, succeeded=until)

    assert signal() == (0, 0)
    job = tenant.submit(numbered_document(PAGES))
    tenant.wait_for_counts(tenant.submit(numbered_document(5), model="olmocr-2"), pending=5)
    tenant.wait_for_counts(job, pending=PAGES)
    assert signal() == (60, 3)

    with ScriptedServer(script=turnstile) as server:
        *leaving, last = (site.start_worker(server, concurrency=SLOTS) for _ in range(3))
        turnstile.wait_until_holding(3 * SLOTS)
        assert signal() == (60, 3)
        read(42, until=42)
        assert signal() == (18, 1)

        # Every worker has pages at the model as two are told to stop.
        turnstile.wait_until_holding(3 * SLOTS)
        for worker in leaving:
            worker.terminate()
        wait_until(lambda: len(site.workers("draining")) == 2)
        read(3 * SLOTS, until=48)
        assert [worker.wait() for worker in leaving] == [0, 0]
        assert signal() == (12, 1)

        turnstile.wait_until_holding(SLOTS)
        command = site.spawn("drain", "--model", MODEL, "--wait")
        wait_until(lambda: site.workers("draining"))
        read(SLOTS, until=50)
        assert (last.wait(), command.wait()) == (0, 0)
        assert tenant.job(job)["page_counts"]["running"] == 0
        assert signal() == (10, 1)

        site.start_worker(server, concurrency=SLOTS)
        read(9, until=59)
        tenant.wait_for_counts(job, pending=0, running=1)
        assert signal() == (1, 1)
        read(1, until=60)
        assert signal() == (0, 0)

    assert tenant.wait(job)["status"] == "succeeded"
    assert tenant.markdown(job) == expected_markdown(range(1, PAGES + 1))
    assert sorted(map(number_of, server.requests)) == list(range(1, PAGES + 1))
    assert {page["attempts"] for page in tenant.pages(job)} == {1}


def test_a_job_that_waits_for_its_fields_wakes_the_pool_of_its_extraction_model(deploy):
    chart = manifests(autoscaling={"enabled": True}, pools={"extract": {}, "instruct": {}})
    site = deploy().start()
    tenant = site.new_tenant()

    def signal(model):
        (trigger,) = chart["ScaledObject", f"ocr-pagemill-pool-{model}"]["spec"]["triggers"]
        return site.database.one(trigger["metadata"]["query"])[0]

    job = tenant.submit(
        invoices.PDF, schema=json.dumps(invoices.SCHEMA), extraction_model="extract"
    )
    assert signal("extract") == 0
    with ScriptedServer(script=in_turn(invoices.MARKDOWN)) as reader:
        site.start_worker(reader)
        wait_until(lambda: signal("extract") == 1)
    assert signal("instruct") == 0

    with ScriptedServer(invoices.EXTRACTOR, script=in_turn(invoices.reply())) as server:
        site.start_worker(server, model="extract")
        assert tenant.wait(job)["status"] == "succeeded"
    assert signal("extract") == 0
