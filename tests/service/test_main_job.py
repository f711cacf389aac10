"""A document in, markdown out."""

import threading
from datetime import datetime

import pytest

from tests.support.documents import text_image, text_pdf
from tests.support.model_server import CutOff, Hold, HttpError, in_turn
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


def test_a_document_comes_back_as_markdown_in_page_order(tenant):
    reply = tenant.upload(numbered_document(12), name="scan.tif", reference="a", metadata='{"b":1}')

    assert reply.status_code == 202
    job = tenant.wait(reply.json()["id"])
    assert reply.headers["Location"] == f"/v1/jobs/{job['id']}"
    assert tenant.markdown(job["id"]) == expected_markdown(range(1, 13))
    assert (
        job.items()
        >= {
            "status": "succeeded",
            "revision": 1,
            "filename": "scan.tif",
            "reference": "a",
            "metadata": {"b": 1},
            "model": "lightonocr-2",
            "priority": "normal",
            "error": None,
            "waiting_for": None,
        }.items()
    )
    assert job["page_counts"] == dict.fromkeys(job["page_counts"], 0) | {
        "total": 12,
        "succeeded": 12,
    }
    times = [job[f"{name}_at"] for name in ("created", "started", "finished", "expires")]
    assert all(time.endswith("Z") for time in times)
    created, started, finished, expires = map(datetime.fromisoformat, times)
    assert created <= started <= finished
    assert (expires - finished).days == 30


@pytest.mark.parametrize("count", [8, 9])
def test_the_json_result_is_the_job_with_its_pages(tenant, count):
    job = tenant.convert(numbered_document(count))

    result = tenant.read(f"/v1/jobs/{job['id']}/json")

    pages = result.pop("pages")
    assert result == job
    assert pages == [tenant.page(job["id"], number) for number in range(1, count + 1)]
    (block,) = pages[1]["blocks"]
    assert set(block) - {"confidence"} == {"type", "markdown", "bbox"}
    assert (block["type"], block["markdown"]) == ("text", text_of(2))
    assert (pages[1]["method"], pages[1]["attempts"], pages[1]["sent_size"]) == (
        "model",
        1,
        [202, 80],
    )
    for kind in ("prompt_tokens", "completion_tokens"):
        assert job["usage"][kind] == sum(page["usage"][kind] for page in pages) > 0


def test_wait_on_submit_answers_200_with_the_final_job(tenant):
    reply = tenant.upload(numbered_document(1), params={"wait": 100})

    assert (reply.status_code, reply.json()["status"]) == (200, "succeeded")


def test_wait_that_runs_out_answers_with_the_unfinished_job(tenant, model):
    model.script = lambda request: Hold(threading.Event())

    reply = tenant.upload(numbered_document(1), params={"wait": 0.05})

    assert (reply.status_code, reply.json()["finished_at"]) == (202, None)
    wait_until(lambda: model.in_flight)  # Or the request would arrive in the next test.


def test_pages_are_read_concurrently_up_to_the_workers_slots(tenant, model):
    release = threading.Event()
    model.script = lambda request: Hold(release, read_number(request))
    job_id = tenant.submit(numbered_document(12))

    wait_until(lambda: model.in_flight == 4)
    tenant.wait_for_counts(job_id, running=6)
    release.set()

    assert tenant.wait(job_id)["status"] == "succeeded"
    assert model.peak_in_flight == 4
    assert sorted(map(number_of, model.requests)) == list(range(1, 13))


def test_finished_pages_are_readable_while_the_job_runs(tenant, model):
    model.script = except_pages({2: Hold(threading.Event())})
    job_id = tenant.submit(numbered_document(3))

    tenant.wait_for_counts(job_id, succeeded=2, running=1)

    assert tenant.job(job_id)["status"] == "running"
    assert tenant.job(job_id)["eta_seconds"] >= 1
    assert tenant.page(job_id, 3)["markdown"] == text_of(3)
    assert tenant.page(job_id, 2)["markdown"] is None
    assert [page["number"] for page in tenant.pages(job_id, status="succeeded")] == [1, 3]
    for result in ("markdown", "json"):
        assert problem(tenant.get(f"/v1/jobs/{job_id}/{result}")) == (409, "not_ready")


def test_selected_pages_keep_their_numbers(tenant):
    job = tenant.convert(numbered_document(12), pages="7, 2-3,11-,3")

    assert job["page_counts"]["total"] == 5
    assert tenant.markdown(job["id"]) == expected_markdown([2, 3, 7, 11, 12])
    assert problem(tenant.get(f"/v1/jobs/{job['id']}/pages/4")) == (404, "not_found")


def test_a_page_that_keeps_failing_fails_alone_and_keeps_what_was_saved(tenant, model):
    model.script = except_pages({2: CutOff("Half of the")})

    job = tenant.convert(numbered_document(3))

    assert (job["status"], job["error"], job["page_counts"]["failed"]) == ("partial", None, 1)
    assert tenant.markdown(job["id"]) == (
        expected_markdown([1])
        + "<!-- page 2 failed: truncated -->\n\nHalf of the\n\n"
        + expected_markdown([3])
    )
    page = tenant.page(job["id"], 2)
    assert page["error"]["code"] == "truncated"
    assert page["attempts"] == len(model.requests) - 2 > 1


def test_a_server_error_is_retried_after_a_pause(tenant, model):
    model.script = in_turn(HttpError(500, "Out of memory"), "At last.")

    job = tenant.convert(numbered_document(1))

    assert tenant.page(job["id"], 1).items() >= {"markdown": "At last.", "attempts": 2}.items()
    reasons = [(event["type"], event["reason"]) for event in tenant.events(job["id"])]
    assert ("page.pending", "model_error") in reasons


def test_a_job_whose_pages_all_fail_says_why_and_has_a_result(tenant, model):
    model.script = lambda request: HttpError(400, "Failed to load image")

    job = tenant.convert(numbered_document(2))

    assert (job["status"], job["error"]["code"]) == ("failed", "all_pages_failed")
    assert "Failed to load image" in job["error"]["detail"]
    assert tenant.markdown(job["id"]).count("failed: model_error") == 2


def test_a_blank_page_succeeds_without_the_model(tenant, model):
    job = tenant.convert(text_pdf([""]))

    assert job["status"] == "succeeded"
    assert tenant.page(job["id"], 1).items() >= {"method": "blank", "markdown": ""}.items()
    assert tenant.markdown(job["id"]) == "<!-- page 1 -->\n\n"
    assert not model.requests


@pytest.mark.parametrize(
    ("document", "options", "code"),
    [
        (b"%PDF-1.7\n%%EOF\n", {}, "corrupt_document"),
        (text_pdf(["Secret"], password="sesame"), {}, "password_required"),
        (text_pdf(["Secret"], password="sesame"), {"password": "barley"}, "wrong_password"),
        (text_pdf(["One"]), {"pages": "1-2"}, "page_out_of_range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_document_that_cannot_be_opened_fails_with_its_cause(tenant, document, options, code):
    job = tenant.convert(document, **options)

    assert (job["status"], job["error"]["code"]) == ("failed", code)
    assert job["page_counts"]["total"] is None
    assert problem(tenant.get(f"/v1/jobs/{job['id']}/markdown")) == (409, "no_result")


def test_the_type_comes_from_the_bytes_and_not_from_the_name(tenant, model):
    model.script = lambda request: "Read."

    assert tenant.convert(text_image("Hello", "WEBP"), name="a.pdf")["status"] == "succeeded"
    assert problem(tenant.upload(b"Just some text.", name="a.pdf")) == (415, "unsupported_type")
    assert problem(tenant.upload(b"", name="a.pdf")) == (422, "empty_file")


def test_options_reach_the_model(tenant, model):
    model.script = lambda request: "Read."

    tenant.convert(text_pdf(["One"]), max_tokens=77, temperature=0.7, top_p=0.5, image_size=400)

    (request,) = model.requests
    assert request.body.items() >= {"max_tokens": 77, "temperature": 0.7, "top_p": 0.5}.items()
    assert max(request.image_size) == 400


def test_a_warned_page_is_counted_as_succeeded_and_warned(tenant, model):
    sentence = "The warehouse shipped {} parcels in the third quarter of the year, all on time."
    model.script = lambda request: sentence.format("48,219")

    job = tenant.convert(text_pdf([sentence.format("48,210")]), verify="off")

    assert (job["status"], job["page_counts"]["warned"]) == ("succeeded", 1)
    assert tenant.page(job["id"], 1)["warnings"] == ["disagrees"]


def test_a_corrected_page_has_its_finding_and_no_warning(tenant, model):
    sentence = "The warehouse shipped {} parcels in the third quarter of the year, all on time."
    model.script = lambda request: sentence.format("48,219")

    page = tenant.page(tenant.convert(text_pdf([sentence.format("48,210")]))["id"], 1)

    assert (page["markdown"], page["warnings"]) == (sentence.format("48,210"), [])
    assert [(f["code"], f["read"]) for f in page["findings"]] == [("corrected", "48,219")]


def test_a_job_for_a_model_without_workers_says_what_it_waits_for(tenant):
    job_id = tenant.submit(numbered_document(2), model="olmocr-2")
    tenant.wait_for_counts(job_id, pending=2)

    job = tenant.job(job_id)
    models = {model["name"]: model for model in tenant.read("/v1/models")["items"]}

    assert (job["status"], job["waiting_for"]["code"]) == ("queued", "no_worker")
    assert (models["olmocr-2"]["workers"], models["olmocr-2"]["waiting_pages"]) == (0, 2)
    assert (models["lightonocr-2"]["workers"], models["lightonocr-2"]["default"]) == (1, True)
