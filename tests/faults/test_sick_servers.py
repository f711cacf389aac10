"""Model servers that stay up and answer badly."""

import json

import pytest
import requests

from tests.support.model_server import HttpError, Loop, in_turn
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    number_of,
    numbered_document,
    read_number,
)
from tests.support.sicknesses import NONSENSE, SICKNESSES, Health, taking
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

FAULTS = {"invents": "invents", "crawls": "crawls", "hangs": "crawls"}
PAGES = 24


@pytest.fixture(autouse=True)
def _without_tracebacks(fleet):
    """A background loop outlives its errors, so only its log shows them."""
    yield
    assert "Traceback" not in fleet.logs


def start_tested(fleet, *gpus):
    """Returns once each has read the test page, which it does as soon as it has a peer."""
    for gpu in gpus:
        fleet.start_worker(gpu, concurrency=2)
    fleet.wait_for_workers(len(gpus))
    wait_until(lambda: all(gpu.test_pages >= 2 for gpu in gpus), what="the test pages")


def quarantined(fleet):
    return wait_until(lambda: fleet.workers("quarantined"), what="a quarantine")


@pytest.mark.parametrize("sickness", SICKNESSES)
def test_a_sick_server_spoils_no_page_and_is_quarantined(fleet, gpu, other_gpu, sickness):
    for server in (gpu, other_gpu):
        server.script = taking(0.3, read_number)
        server.test_page_script = taking(0.1, server.test_page_script)
    health = Health(other_gpu)
    start_tested(fleet, gpu, other_gpu)
    health.sickness = sickness

    with fleet.new_tenant() as tenant:
        job = tenant.convert(numbered_document(PAGES))
        (sick,) = quarantined(fleet)

        assert (job["status"], job["page_counts"]["warned"]) == ("succeeded", 0)
        assert tenant.markdown(job["id"]) == expected_markdown(range(1, PAGES + 1))
        assert sick.sidecar.endswith(f":{other_gpu.port}")
        assert sick.reason.startswith(FAULTS.get(sickness, "fails"))
        wait_until(
            lambda: tenant.job(job["id"])["usage"]["prompt_tokens"] == 1000 * PAGES,
            what="the tokens to be given back",
        )
        pages = tenant.pages(job["id"])
        (well,) = fleet.workers()
        assert {(p["attempts"], p["worker"]) for p in pages} == {(1, f"{well.id}@{well.name}")}


def test_pages_wait_for_the_only_server_which_is_named_everywhere_and_returns_by_itself(fleet, gpu):
    health = Health(gpu)
    fleet.start_worker(gpu)
    health.sickness = "answers 500"

    with fleet.new_tenant() as tenant:
        job_id = tenant.submit(numbered_document(6))
        (sick,) = quarantined(fleet)
        wait_until(lambda: (tenant.job(job_id)["waiting_for"] or {}).get("code") == "quarantined")
        (listed,) = json.loads(fleet.run("workers", "--json").stdout)
        metrics, doctor = requests.get(f"{fleet.url}/metrics").text, fleet.run("doctor")

        assert (listed["state"], listed["reason"][:6]) == ("quarantined", "fails:")
        assert f'{{model="lightonocr-2",reason="fails",server="{sick.sidecar}"}} 1.0' in metrics
        assert doctor.returncode == 1
        assert f"{sick.sidecar} is quarantined" in " ".join(doctor.stdout.split())
        assert tenant.job(job_id)["page_counts"]["failed"] == 0

        health.sickness = None

        assert tenant.wait(job_id)["status"] == "succeeded"
        assert {page["attempts"] for page in tenant.pages(job_id)} == {1}
        assert not fleet.workers("quarantined")


def test_what_a_server_invented_unnoticed_is_read_again_and_leaves_the_cache(fleet, gpu):
    health = Health(gpu)
    fleet.start_worker(gpu)
    health.sickness, document = "invents", numbered_document(2)

    with fleet.new_tenant() as tenant:
        first, copy = (tenant.convert(document, verify="off")["id"] for _ in range(2))
        assert NONSENSE in tenant.markdown(copy)
        assert tenant.page(copy, 1)["method"] == "cache"

        checked = tenant.submit(numbered_document(3, first=11))
        quarantined(fleet)
        wait_until(lambda: all(tenant.job(job)["revision"] == 2 for job in (first, copy)))
        assert NONSENSE not in tenant.get(f"/v1/jobs/{first}/pages/1").text
        health.sickness = None

        for job_id in (first, copy, tenant.submit(document, verify="off")):
            assert tenant.wait(job_id)["status"] == "succeeded"
            assert tenant.markdown(job_id) == expected_markdown([1, 2])
        assert tenant.wait(checked)["page_counts"]["warned"] == 0


def test_a_checked_reading_outlasts_a_quarantine_and_its_refused_attempt_is_given_back(fleet, gpu):
    gpu.script = in_turn("", "Text of page 1.")
    health = Health(gpu)
    fleet.start_worker(gpu)

    with fleet.new_tenant() as tenant:
        job_id = tenant.convert(numbered_document(1))["id"]
        assert tenant.page(job_id, 1)["attempts"] == 2
        health.sickness = "answers 500"
        later = tenant.submit(numbered_document(3, first=11))
        quarantined(fleet)

        wait_until(lambda: tenant.page(job_id, 1)["attempts"] == 1, what="the attempt's refund")
        job = tenant.job(job_id)
        assert (job["revision"], job["usage"]["prompt_tokens"]) == (1, 1000)
        assert tenant.markdown(job_id) == expected_markdown([1])
        tenant.post(f"/v1/jobs/{later}/cancel")


def test_a_server_that_passes_the_test_page_but_is_overruled_too_often_is_quarantined(
    fleet, gpu, other_gpu
):
    gpu.script = taking(0.1, read_number)
    other_gpu.script = taking(0.1, lambda request: "")
    start_tested(fleet, gpu, other_gpu)

    with fleet.new_tenant() as tenant:
        job = tenant.convert(numbered_document(60), verify="off")

    assert job["status"] == "succeeded"
    sick = "SELECT sidecar, detail FROM servers WHERE quarantines > 0"
    (server,) = wait_until(lambda: fleet.database.rows(sick), what="a quarantine")
    assert server.sidecar.endswith(f":{other_gpu.port}")
    assert server.detail.endswith("which other servers then read well.")


@pytest.mark.parametrize("answer", [Loop(), NONSENSE, HttpError(500)], ids=["loop", "wrong", "500"])
def test_hard_pages_quarantine_no_healthy_server(fleet, gpu, other_gpu, answer):
    gpu.script = other_gpu.script = lambda request: answer
    start_tested(fleet, gpu, other_gpu)

    with fleet.new_tenant() as tenant:
        counts = tenant.convert(numbered_document(10))["page_counts"]

    assert counts["failed"] + counts["warned"] == 10
    assert not fleet.database.rows("SELECT FROM servers WHERE quarantines > 0")


def test_a_contradicted_page_is_read_once_more_on_another_server(fleet, gpu, other_gpu):
    seen = []

    def wrong_at_first(server):
        def script(request):
            seen.append(server)
            return NONSENSE if len(seen) == 1 else read_number(request)

        return script

    gpu.script, other_gpu.script = wrong_at_first(gpu), wrong_at_first(other_gpu)
    start_tested(fleet, gpu, other_gpu)

    with fleet.new_tenant() as tenant:
        page = tenant.page(tenant.convert(numbered_document(1))["id"], 1)

    assert (page["markdown"], page["warnings"], page["attempts"]) == ("Text of page 1.", [], 2)
    assert sorted(seen, key=id) == sorted([gpu, other_gpu], key=id)


def test_the_fallback_model_reads_what_failed_or_was_contradicted_and_the_best_stands(
    fleet, gpu, other_gpu
):
    half_right = f"Page 4. {NONSENSE}"
    gpu.script = except_pages({2: Loop(), 3: NONSENSE, 4: half_right})
    other_gpu.model, other_gpu.context_size = "pagemill/cpu", 100_000
    other_gpu.script = lambda request: (
        "<!-- text 0 0 900 900 -->\n"
        + (NONSENSE if number_of(request) == 4 else read_number(request))
    )
    fleet.start_worker(gpu)
    fleet.start_worker(other_gpu, model="cpu")
    fleet.wait_for_workers(2)

    with fleet.new_tenant() as tenant:
        job = tenant.convert(numbered_document(4), fallback_model="cpu")
        pages = [tenant.page(job["id"], number) for number in range(1, 5)]

    assert sorted(map(number_of, other_gpu.requests)) == [2, 3, 4]
    assert [(page["model"], page["markdown"], page["warnings"]) for page in pages] == [
        ("lightonocr-2", "Text of page 1.", []),
        ("cpu", "Text of page 2.", []),
        ("cpu", "Text of page 3.", []),
        ("lightonocr-2", half_right, ["disagrees"]),
    ]
    assert (job["status"], job["page_counts"]["warned"]) == ("succeeded", 1)


def test_a_page_keeps_its_reading_if_nobody_serves_the_fallback_model(fleet, gpu):
    gpu.script = lambda request: NONSENSE
    fleet.start_worker(gpu, fallback_wait_seconds=1)

    with fleet.new_tenant() as tenant:
        page = tenant.page(tenant.convert(numbered_document(1), fallback_model="cpu")["id"], 1)

    assert (page["status"], page["markdown"], page["warnings"]) == (
        "succeeded",
        NONSENSE,
        ["disagrees"],
    )
