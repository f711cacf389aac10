"""Cancel, retry, delete, the event stream and the page cache."""

import threading

import pytest

from tests.support.documents import text_pdf
from tests.support.model_server import CutOff, Hold, HttpError
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    number_of,
    numbered_document,
    read_number,
    text_of,
)
from tests.support.tenant import problem
from tests.support.waiting import wait_until


def retry(tenant, job, **body):
    reply = tenant.post(f"/v1/jobs/{job['id']}/retry", json=body or None)
    assert reply.status_code == 202, reply.text
    return reply.json()


@pytest.fixture
def stuck_job(tenant, model):
    """Four pages: the first is done, and the others are at the model for ever."""
    model.script = except_pages(dict.fromkeys((2, 3, 4), Hold(threading.Event())))
    job_id = tenant.submit(numbered_document(4))
    tenant.wait_for_counts(job_id, succeeded=1)
    wait_until(lambda: model.in_flight == 3)
    return job_id


def test_cancel_closes_the_requests_in_flight_and_keeps_finished_pages(tenant, model, stuck_job):
    job = tenant.post(f"/v1/jobs/{stuck_job}/cancel").json()

    assert job["status"] == "cancelled"
    assert (job["page_counts"]["succeeded"], job["page_counts"]["cancelled"]) == (1, 3)
    cancelled = "".join(f"<!-- page {number} cancelled -->\n\n" for number in (2, 3, 4))
    assert tenant.markdown(stuck_job) == expected_markdown([1]) + cancelled
    assert len(tenant.read(f"/v1/jobs/{stuck_job}/json")["pages"]) == 4
    wait_until(lambda: model.disconnects == 3)
    assert tenant.post(f"/v1/jobs/{stuck_job}/cancel").json() == job

    model.script = read_number
    assert tenant.wait(retry(tenant, job)["id"])["status"] == "succeeded"
    assert tenant.markdown(stuck_job) == expected_markdown(range(1, 5))


def test_delete_closes_the_requests_in_flight_and_leaves_nothing(service, tenant, model, stuck_job):
    stream = tenant.events(stuck_job)
    next(stream)

    assert tenant.delete(f"/v1/jobs/{stuck_job}").status_code == 204

    assert service.objects(stuck_job) == []
    assert not service.database.row("SELECT 1 FROM jobs WHERE public_id = :id", id=stuck_job)
    assert problem(tenant.get(f"/v1/jobs/{stuck_job}")) == (404, "not_found")
    wait_until(lambda: model.disconnects == 3)
    assert "job.succeeded" not in [event["type"] for event in stream]
    (usage,) = tenant.read("/v1/usage")["items"]
    assert (usage["jobs"], usage["pages_succeeded"]) == (1, 1)


def test_only_an_unfinished_job_is_cancelled_and_only_a_final_one_retried(tenant, model, stuck_job):
    assert problem(tenant.post(f"/v1/jobs/{stuck_job}/retry")) == (409, "invalid_state")
    tenant.post(f"/v1/jobs/{stuck_job}/cancel")
    model.script = read_number
    path = f"/v1/jobs/{tenant.convert(numbered_document(2))['id']}"

    assert problem(tenant.post(f"{path}/cancel")) == (409, "invalid_state")
    assert problem(tenant.post(f"{path}/retry")) == (409, "invalid_state")
    for pages in ("3", "1-3", "3-"):
        assert problem(tenant.post(f"{path}/retry", json={"pages": pages})) == (
            422,
            "invalid_option",
        )
    assert tenant.read(path)["revision"] == 1


def test_retry_reads_only_the_pages_that_did_not_succeed(tenant, model):
    model.script = except_pages({2: HttpError(400)})
    job = tenant.convert(numbered_document(3))
    release = threading.Event()
    model.script = lambda request: Hold(release, read_number(request))
    model.requests.clear()

    reopened = retry(tenant, job, temperature=0.9)

    release.set()
    assert (reopened["revision"], reopened["finished_at"]) == (2, None)
    assert tenant.wait(job["id"])["status"] == "succeeded"
    assert tenant.markdown(job["id"]) == expected_markdown([1, 2, 3])
    assert [(number_of(r), r.temperature) for r in model.requests] == [(2, 0.9)]


def test_a_retry_can_be_waited_for(tenant, model):
    job = tenant.convert(numbered_document(1))
    model.script = lambda request: "Better."

    reply = tenant.post(f"/v1/jobs/{job['id']}/retry?wait=100", json={"pages": "1"})

    assert (reply.status_code, reply.json()["status"]) == (200, "succeeded")
    assert tenant.page(job["id"], 1)["markdown"] == "Better."


def test_a_prompt_is_dropped_for_good_when_an_unopened_job_changes_its_model(tenant, model):
    job = tenant.convert(text_pdf(["Secret"], password="sesame"), model="instruct", prompt="Sum up")
    model.script = lambda request: "Secret"
    tenant.wait(retry(tenant, job, model="lightonocr-2", password="sesame")["id"])

    retry(tenant, job, pages="1")

    tenant.wait(job["id"])
    assert [request.prompt for request in model.requests] == [None, None]


def test_earlier_text_stays_until_a_retry_replaces_it(tenant, model):
    job, release = tenant.convert(numbered_document(2)), threading.Event()
    model.script = except_pages({1: Hold(release, "Better."), 2: Hold(release, CutOff("Wor"))})

    retry(tenant, job, pages="1-2")

    wait_until(lambda: model.in_flight == 2)
    assert tenant.markdown(job["id"]) == expected_markdown([1, 2])
    assert tenant.page(job["id"], 1)["markdown"] == text_of(1)
    release.set()
    job = tenant.wait(job["id"])
    assert (job["status"], job["retry_error"]["code"]) == ("succeeded", "truncated")
    assert [tenant.page(job["id"], n)["markdown"] for n in (1, 2)] == ["Better.", text_of(2)]


def test_a_cancelled_retry_leaves_the_job_with_what_it_holds(tenant, model):
    count = 9
    job = tenant.convert(numbered_document(count))
    model.script = except_pages({1: "Better.", 2: Hold(threading.Event())})
    retry(tenant, job, pages="1-2")
    tenant.wait_for_counts(job["id"], succeeded=count - 1, running=1)

    assert tenant.post(f"/v1/jobs/{job['id']}/cancel").ok

    job = tenant.wait(job["id"])
    assert (job["status"], job["retry_error"]["code"]) == ("succeeded", "cancelled")
    rest = expected_markdown(range(2, count + 1))
    assert tenant.markdown(job["id"]) == f"<!-- page 1 -->\n\nBetter.\n\n{rest}"


def test_during_a_retry_each_page_keeps_the_marker_that_it_ended_with(tenant, model):
    model.script = except_pages({2: CutOff("Most of the")})
    job = tenant.convert(numbered_document(3))
    before = tenant.markdown(job["id"])
    assert "<!-- page 2 failed: truncated -->\n\nMost of the" in before
    model.script = lambda request: Hold(threading.Event())

    retry(tenant, job, pages="1-2")

    wait_until(lambda: model.in_flight == 2)
    assert tenant.markdown(job["id"]) == before


@pytest.mark.parametrize("count", [1, 2, 9])
def test_a_job_of_several_pages_has_result_objects(service, tenant, count):
    job = tenant.convert(numbered_document(count))

    assert tenant.markdown(job["id"]) == expected_markdown(range(1, count + 1))
    assert sum("/result-" in key for key in service.objects(job["id"])) == (2 if count > 1 else 0)


def test_a_retry_may_bring_the_password_but_cannot_spoil_one_that_worked(tenant, model):
    release = threading.Event()
    model.script = lambda request: Hold(release, "Secret")
    job = tenant.convert(text_pdf(["Secret"], password="sésame"))

    retry(tenant, job, password="sésame")

    wait_until(lambda: model.in_flight)
    assert problem(tenant.get(f"/v1/jobs/{job['id']}/markdown")) == (409, "not_ready")
    release.set()
    assert tenant.wait(job["id"]).items() >= {"status": "succeeded", "error": None}.items()
    retry(tenant, job, pages="1", password="barley")
    assert tenant.wait(job["id"])["status"] == "succeeded"


def test_a_retry_that_saves_nothing_keeps_what_was_saved_before(tenant, model):
    model.script = lambda request: CutOff("Most of the")
    job = tenant.convert(numbered_document(1))
    model.script = lambda request: HttpError(400)

    tenant.wait(retry(tenant, job)["id"])

    assert tenant.markdown(job["id"]) == "<!-- page 1 failed: model_error -->\n\nMost of the\n\n"


def test_a_cancelled_jobs_result_stays_readable_during_its_retry(tenant, stuck_job):
    job = tenant.post(f"/v1/jobs/{stuck_job}/cancel").json()
    before = tenant.markdown(stuck_job)

    retry(tenant, job)

    assert tenant.markdown(stuck_job) == before


def test_the_event_stream_tells_every_transition_live_and_resumes(tenant, model):
    release = threading.Event()
    model.script = lambda request: Hold(release, read_number(request))
    job_id = tenant.submit(numbered_document(1))
    stream = tenant.events(job_id)

    events = [next(stream) for _ in range(3)]
    release.set()
    events += stream

    assert [(event["id"], event["type"], event["page"]) for event in events] == [
        (1, "job.queued", None),
        (2, "job.running", None),
        (3, "page.running", 1),
        (4, "page.succeeded", 1),
        (5, "job.succeeded", None),
    ]
    assert list(tenant.events(job_id, after=3)) == events[3:]


def test_the_same_file_sent_twice_costs_no_inference(tenant, model):
    first = tenant.convert(numbered_document(3), pages="1-2")

    second = tenant.convert(numbered_document(3), name="renamed.tif")

    assert sorted(map(number_of, model.requests)) == [1, 2, 3]
    pages = tenant.pages(second["id"])
    assert [page["method"] for page in pages] == ["cache", "cache", "model"]
    assert pages[0]["usage"]["prompt_tokens"] == 0
    tenant.delete(f"/v1/jobs/{first['id']}")
    assert tenant.page(second["id"], 1)["markdown"] == text_of(1)


def test_the_cache_is_for_the_same_tenant_and_options_and_dies_with_its_jobs(
    service, tenant, model
):
    document = numbered_document(1)

    def is_read_anew(sender=tenant, **options):
        return sender.pages(sender.convert(document, **options)["id"])[0]["method"] == "model"

    assert is_read_anew()
    assert not is_read_anew(priority="high", reference="again")
    assert is_read_anew(cache="false")
    assert is_read_anew(temperature=0.5)
    assert is_read_anew(service.new_tenant())
    for job in tenant.read("/v1/jobs")["items"]:
        tenant.delete(f"/v1/jobs/{job['id']}")
    assert is_read_anew()


@pytest.mark.parametrize("has_text_layer", [False, True], ids=["failed", "warned"])
def test_failed_and_warned_pages_are_not_cached(tenant, model, has_text_layer):
    sentence = "The warehouse shipped 48,210 parcels in the third quarter of the year."
    document = text_pdf([sentence]) if has_text_layer else numbered_document(1)
    model.script = lambda request: CutOff("The")
    counts = tenant.convert(document)["page_counts"]
    assert counts["warned" if has_text_layer else "failed"] == 1
    model.script = lambda request: sentence

    assert tenant.pages(tenant.convert(document)["id"])[0]["method"] == "model"
