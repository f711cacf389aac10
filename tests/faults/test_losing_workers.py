"""Workers and model servers that die, freeze, leave or are killed by a page."""

import threading
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.support.documents import text_image
from tests.support.model_server import Crash, Hold, HttpError, ScriptedServer
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    number_of,
    numbered_document,
    read_number,
    text_of,
)
from tests.support.waiting import wait_until


def numbers_read(server):
    return sorted(map(number_of, server.requests))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def reasons(tenant, job_id):
    return {(e["page"], e["reason"]) for e in tenant.events(job_id) if e["reason"]}


def test_a_killed_workers_pages_run_again_and_only_those(fleet, gpu, other_gpu):
    tenant = fleet.new_tenant()
    gpu.script = except_pages(dict.fromkeys((3, 5), Hold(threading.Event())))
    worker = fleet.start_worker(gpu)
    job_id = tenant.submit(numbered_document(6))
    tenant.wait_for_counts(job_id, succeeded=4, running=2)

    worker.kill()
    fleet.start_worker(other_gpu, lease_seconds=600)

    assert tenant.wait(job_id)["status"] == "succeeded"
    assert tenant.markdown(job_id) == expected_markdown(range(1, 7))
    assert numbers_read(other_gpu) == [3, 5]
    assert reasons(tenant, job_id) == {(3, "lease_expired"), (5, "lease_expired")}


@pytest.mark.slow
def test_a_frozen_worker_that_wakes_after_its_lease_changes_nothing(fleet, gpu, other_gpu):
    tenant, release = fleet.new_tenant(), threading.Event()
    gpu.script = lambda request: Hold(release, "Stale text.")
    frozen = fleet.start_worker(gpu)
    job_id = tenant.submit(numbered_document(2))
    wait_until(lambda: gpu.in_flight == 2)
    frozen.freeze()
    release.set()
    fleet.start_worker(other_gpu, lease_seconds=600)
    tenant.wait(job_id)

    def everything():
        result = tenant.read(f"/v1/jobs/{job_id}/json")
        return result, tenant.pages(job_id), list(tenant.events(job_id)), fleet.objects(job_id)

    before = everything()
    frozen.thaw()
    wait_until(lambda: frozen.log.count('"outcome": "lost"') == 2)

    assert everything() == before
    assert [tenant.page(job_id, number)["markdown"] for number in (1, 2)] == [
        text_of(1),
        text_of(2),
    ]


@pytest.mark.slow
def test_a_page_outlasts_its_lease_while_its_worker_lives(fleet, gpu):
    tenant, release = fleet.new_tenant(), threading.Event()
    gpu.script = lambda request: Hold(release, read_number(request))
    fleet.start_worker(gpu, lease_seconds=10)
    job_id = tenant.submit(numbered_document(1))
    wait_until(lambda: gpu.in_flight)
    lease = "SELECT lease_expires_at FROM pages"
    first = fleet.database.one(lease)[0]

    wait_until(lambda: fleet.database.one(lease)[0] > first, what="a renewal")
    release.set()

    assert tenant.wait(job_id)["status"] == "succeeded"
    assert numbers_read(gpu) == [1]


@pytest.mark.slow
def test_sigterm_finishes_the_pages_at_the_model_and_a_second_hands_back_the_rest(fleet, gpu):
    tenant, release, arrivals = fleet.new_tenant(), threading.Event(), iter(range(100))
    gpu.script = lambda request: Hold(threading.Event() if next(arrivals) else release)
    worker = fleet.start_worker(gpu, concurrency=2, lease_seconds=600)
    job_id = tenant.submit(numbered_document(6))
    tenant.wait_for_counts(job_id, running=4)
    wait_until(lambda: gpu.in_flight == 2)

    worker.terminate()
    tenant.wait_for_counts(job_id, running=2, pending=4)
    release.set()
    tenant.wait_for_counts(job_id, running=1, succeeded=1)
    worker.terminate()

    assert worker.wait() == 0
    assert tenant.job(job_id)["page_counts"].items() >= {"pending": 5, "succeeded": 1}.items()
    assert len(gpu.requests) == 2
    assert not fleet.database.rows("SELECT 1 FROM pages WHERE interruptions > 0")
    assert not fleet.database.rows("SELECT 1 FROM workers")


@pytest.mark.slow
def test_while_its_server_is_down_a_worker_takes_nothing_and_spends_nothing(fleet, gpu):
    tenant = fleet.new_tenant()
    gpu.healthy = False
    fleet.start_worker(gpu, lease_seconds=600)
    job_id = tenant.submit(numbered_document(3))
    wait_until(lambda: (tenant.job(job_id)["waiting_for"] or {}).get("code") == "worker_not_ready")
    assert tenant.job(job_id)["status"] == "queued"

    gpu.script = lambda request: HttpError(503, "Overloaded")
    gpu.healthy = True
    wait_until(lambda: len(gpu.requests) > 12)
    gpu.script = read_number

    assert tenant.wait(job_id)["status"] == "succeeded"
    assert [page["attempts"] for page in tenant.pages(job_id)] == [1, 1, 1]


@pytest.mark.slow
def test_pages_that_kill_the_model_server_each_time_fail_alone(fleet, gpu):
    tenant, poison = fleet.new_tenant(), (2, 7)
    gpu.script = except_pages(dict.fromkeys(poison, Crash()))
    fleet.start_worker(gpu, lease_seconds=600)
    job_id = tenant.submit(numbered_document(10))

    def restart_until_final():
        if not gpu.is_listening:
            gpu.start()
        return tenant.job(job_id)["finished_at"]

    wait_until(restart_until_final, timeout=150)

    errors = {
        page["number"]: page["error"]["code"] for page in tenant.pages(job_id, status="failed")
    }
    assert errors == dict.fromkeys(poison, "interrupted")
    assert tenant.job(job_id)["page_counts"]["succeeded"] == 8
    assert max(Counter(numbers_read(gpu)).values()) <= 8


@pytest.mark.slow
def test_workers_divide_the_slots_of_the_sidecar_that_they_share(fleet, gpu):
    tenant = fleet.new_tenant()
    gpu.script = lambda request: Hold(threading.Event())
    workers = [
        fleet.spawn("worker", "--server", gpu.url, "--slots", 5, lease_seconds=600) for _ in "ab"
    ]
    wait_until(lambda: sorted(worker.slots for worker in fleet.workers()) == [2, 3])

    tenant.submit(numbered_document(30))

    # Two more wait in the server.
    wait_until(lambda: gpu.in_flight == 7)
    assert gpu.peak_in_flight == 7
    children = psutil.Process(workers[0].pid).children(recursive=True)
    workers[0].popen.kill()
    wait_until(lambda: [(worker.slots, worker.in_flight) for worker in fleet.workers()] == [(5, 5)])
    wait_until(lambda: not any(map(is_alive, children)))


@pytest.mark.slow
def test_failed_pages_are_retried_with_another_model_and_its_figures_are_served(fleet, gpu):
    tenant = fleet.new_tenant()
    gpu.script = except_pages({2: HttpError(400)})
    doctags = (
        "<doctag><text><loc_0><loc_0><loc_500><loc_250>Second opinion.</text>"
        "<picture><loc_0><loc_250><loc_500><loc_500></picture></doctag>"
    )
    with ScriptedServer("ibm-granite/granite-docling-258M", lambda request: doctags) as granite:
        fleet.start_worker(gpu)
        fleet.start_worker(granite, model="granite-docling")
        job_id = tenant.convert(numbered_document(2), figures="true")["id"]

        tenant.post(f"/v1/jobs/{job_id}/retry", json={"model": "granite-docling"})

        assert tenant.wait(job_id)["status"] == "succeeded"
    assert [page["model"] for page in tenant.pages(job_id)] == ["lightonocr-2", "granite-docling"]
    assert "Second opinion.\n\n![" in tenant.markdown(job_id)
    assert "](figures/p2-1.jpg)" in tenant.markdown(job_id)
    assert tenant.get(f"/v1/jobs/{job_id}/figures/p2-1.jpg").content.startswith(b"\xff\xd8")
    assert tenant.get(f"/v1/jobs/{job_id}/figures/p1-1.jpg").status_code == 404


@pytest.mark.slow
def test_a_worker_whose_server_has_another_model_stops_and_says_so(fleet, gpu):
    worker = fleet.start_worker(gpu, model="olmocr-2")

    assert worker.wait() == 78
    assert f"serves {gpu.model}" in worker.log.splitlines()[-1]


@pytest.mark.slow
def test_workers_without_a_server_start_one_between_them_and_take_it_away(fleet):
    tenant = fleet.new_tenant()
    first, second = (fleet.spawn("worker", "--model", "cpu", lease_seconds=600) for _ in "ab")
    fleet.wait_for_workers(2)
    assert len({worker.sidecar for worker in fleet.workers()}) == 1
    started = [psutil.Process(worker.pid).children(recursive=True) for worker in (first, second)]

    first.terminate()
    assert first.wait() == 0
    job = tenant.convert(text_image("Invoice 20931 was paid"), model="cpu")
    second.terminate()

    assert "Invoice 20931 was paid" in tenant.markdown(job["id"])
    assert second.wait() == 0
    wait_until(lambda: not any(map(is_alive, started[0] + started[1])))
