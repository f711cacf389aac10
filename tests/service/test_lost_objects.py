"""An object that is missing, empty, short or corrupt is made again, or its loss is named."""

import os
import secrets
import threading

import pytest
from requests.exceptions import ChunkedEncodingError

from pagemill_worker.profiles.catalogue import load_catalogue
from tests.support.damage import DAMAGES, lose, lose_source, lose_text
from tests.support.documents import PROSE, text_pdf
from tests.support.model_server import Hold, ScriptedServer
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    number_of,
    numbered_document,
    text_of,
)
from tests.support.tenant import problem
from tests.support.waiting import wait_until

MANY = 9
slow = pytest.mark.slow
# The others take the same way once they are found, so two stand for all in the everyday set.
EVERY_DAMAGE = [
    pytest.param(how, marks=() if how in ("empty", "empty block") else slow) for how in DAMAGES
]


def healed(tenant, path):
    """The reply, as a client gets it that waits out `healing`."""

    def settled():
        reply = tenant.get(path)
        return None if reply.status_code == 503 and reply.json()["code"] == "healing" else [reply]

    return wait_until(settled)[0]


def unique_document(pages):
    """No node has a copy of it, and Garage has no block of it."""
    return numbered_document(pages) + os.urandom(16)


def long_text(words=400):
    """Too long for Garage's index, even in gzip."""
    return " ".join(secrets.token_hex(8) for _ in range(words))


def pages_read(model):
    return sorted(map(number_of, model.requests))


@pytest.mark.parametrize("how", EVERY_DAMAGE)
def test_a_lost_page_is_read_again_from_its_source(service, tenant, model, how):
    text = long_text()
    model.script = except_pages({2: text})
    job_id = tenant.convert(numbered_document(2), verify="off")["id"]
    lose_text(service, job_id, 2, how=how)

    reply = healed(tenant, f"/v1/jobs/{job_id}/markdown")

    assert reply.text == f"{expected_markdown([1])}<!-- page 2 -->\n\n{text}\n\n"
    assert pages_read(model) == [1, 2, 2]


@pytest.mark.parametrize("route", ["json", "pages/2"])
def test_any_route_leads_to_healing(service, tenant, route):
    job_id = tenant.convert(numbered_document(2))["id"]
    lose_text(service, job_id, 2)

    assert text_of(2) in healed(tenant, f"/v1/jobs/{job_id}/{route}").text


def test_a_healing_is_a_revision_with_its_events_webhook_and_usage(service, tenant, model, peer):
    before = tenant.convert(numbered_document(2), webhook_url=peer.url, temperature=0.7)
    lose_text(service, before["id"], 1)

    healed(tenant, f"/v1/jobs/{before['id']}/markdown")

    job = tenant.wait(before["id"])
    assert (job["status"], job["revision"]) == ("succeeded", 2)
    assert job["expires_at"] == before["expires_at"]
    assert [request.temperature for request in model.requests] == [0.7] * 3
    assert [(e["type"], e["page"], e["reason"]) for e in tenant.events(job["id"], after=7)] == [
        ("job.queued", None, None),
        ("page.pending", 1, "lost"),
        ("job.running", None, None),
        ("page.running", 1, None),
        ("page.succeeded", 1, None),
        ("job.succeeded", None, None),
    ]
    assert sorted(call.event["data"]["revision"] for call in peer.wait_for_calls(2)) == [1, 2]
    (usage,) = tenant.read("/v1/usage")["items"]
    assert (usage["jobs"], usage["pages_succeeded"]) == (1, 2)
    assert usage["prompt_tokens"] == job["usage"]["prompt_tokens"]


@pytest.mark.parametrize(
    ("route", "name", "how"),
    [
        ("markdown", "document.md", "short"),
        *(pytest.param("json", "pages.json", how, marks=slow) for how in DAMAGES),
    ],
)
def test_a_lost_result_is_assembled_again_without_the_model(
    service, tenant, model, route, name, how
):
    job_id = tenant.convert(numbered_document(MANY))["id"]
    lose(service, job_id, name, how=how)

    reply = healed(tenant, f"/v1/jobs/{job_id}/{route}")

    assert all(text_of(number) in reply.text for number in range(1, MANY + 1))
    assert tenant.wait(job_id)["revision"] == 2
    assert len(model.requests) == MANY


@slow
@pytest.mark.parametrize("how", ["corrupt", "empty block"])
def test_a_long_result_that_goes_bad_on_the_way_is_broken_off_and_healed(
    service, tenant, model, how
):
    model.script = lambda request: long_text(700)
    job_id = tenant.convert(numbered_document(50))["id"]
    pages = tenant.read(f"/v1/jobs/{job_id}/json")["pages"]
    lose(service, job_id, "pages.json", how=how)

    with pytest.raises(ChunkedEncodingError):
        tenant.get(f"/v1/jobs/{job_id}/json")

    assert healed(tenant, f"/v1/jobs/{job_id}/json").json()["pages"] == pages


def test_lost_lines_are_found_again(service, tenant):
    job_id = tenant.convert(text_pdf([PROSE]), text_layer="auto")["id"]
    path = f"/v1/jobs/{job_id}/pages/1/lines"
    before = tenant.read(path)
    assert before["lines"]

    for lost in ("lines.json.gz", "page.json.gz"):
        lose(service, job_id, lost, how="short")
        assert healed(tenant, path).json() == before
        tenant.wait(job_id)


def test_a_lost_page_is_taken_from_the_result_that_holds_it(service, tenant, model):
    job_id = tenant.convert(unique_document(MANY))["id"]
    before = [tenant.page(job_id, number) for number in (1, MANY)]
    lose(service, job_id, "/pages/1-", f"/pages/{MANY}-")
    lose_source(service, job_id)

    assert [healed(tenant, f"/v1/jobs/{job_id}/pages/{n}").json() for n in (1, MANY)] == before
    assert tenant.wait(job_id)["status"] == "succeeded"


@pytest.mark.parametrize("is_asked_for", [False, pytest.param(True, marks=slow)])
def test_a_page_that_is_lost_while_its_job_runs_is_read_again(service, tenant, model, is_asked_for):
    release = threading.Event()
    model.script = except_pages({MANY: Hold(release, text_of(MANY))})
    job_id = tenant.submit(numbered_document(MANY))
    tenant.wait_for_counts(job_id, succeeded=MANY - 1)
    lose(service, job_id, "/pages/2-")

    if is_asked_for:
        assert healed(tenant, f"/v1/jobs/{job_id}/pages/2").json()["markdown"] == text_of(2)
    release.set()

    assert tenant.wait(job_id).items() >= {"status": "succeeded", "revision": 1}.items()
    assert tenant.markdown(job_id) == expected_markdown(range(1, MANY + 1))


def test_a_plain_retry_of_a_succeeded_job_heals_it(service, tenant, model):
    job_id = tenant.convert(numbered_document(2))["id"]
    lose_text(service, job_id, 2)

    assert tenant.post(f"/v1/jobs/{job_id}/retry").status_code == 202

    assert tenant.wait(job_id)["status"] == "succeeded"
    assert pages_read(model) == [1, 2, 2]


@pytest.mark.parametrize("how", EVERY_DAMAGE)
def test_without_its_source_a_job_names_the_page_that_it_lost(service, tenant, how):
    job_id = tenant.convert(unique_document(2))["id"]
    lose_text(service, job_id, 2)
    lose_source(service, job_id, how)

    reply = healed(tenant, f"/v1/jobs/{job_id}/markdown")

    assert reply.text == expected_markdown([1]) + "<!-- page 2 failed: source_lost -->\n\n"
    assert tenant.wait(job_id)["status"] == "partial"
    assert problem(tenant.get(f"/v1/jobs/{job_id}/pages/2/image")) == (409, "no_result")


@slow
def test_a_job_that_loses_its_source_before_its_pages_fails_with_the_code(service, tenant):
    job_id = tenant.submit(unique_document(40), model="cpu")
    tenant.wait_for_counts(job_id, pending=40)
    tenant.post(f"/v1/jobs/{job_id}/cancel")
    lose_source(service, job_id, "empty block")

    tenant.post(f"/v1/jobs/{job_id}/retry", json={"model": "lightonocr-2"})

    job = tenant.wait(job_id)
    assert (job["error"]["code"], job["page_counts"]["failed"]) == ("source_lost", 40)


@slow
def test_a_page_that_is_lost_time_and_again_fails_until_it_is_retried(service, tenant, model):
    job_id = tenant.convert(numbered_document(1))["id"]

    for _ in range(4):
        lose_text(service, job_id, 1)
        reply = healed(tenant, f"/v1/jobs/{job_id}/markdown")
        tenant.wait(job_id)

    assert (reply.text, len(model.requests)) == ("<!-- page 1 failed: storage_failed -->\n\n", 4)
    tenant.post(f"/v1/jobs/{job_id}/retry")
    assert tenant.wait(job_id)["status"] == "succeeded"


@slow
def test_a_result_that_is_lost_time_and_again_is_refused_until_it_is_retried(service, tenant):
    job_id = tenant.convert(numbered_document(MANY))["id"]
    path, statuses = f"/v1/jobs/{job_id}/markdown", []

    for _ in range(6):
        service.storage.delete([key for key in service.objects(job_id) if key.endswith(".md")])
        statuses.append(healed(tenant, path).status_code)

    assert statuses == [200] * 5 + [409]
    tenant.post(f"/v1/jobs/{job_id}/retry")
    assert healed(tenant, path).text == expected_markdown(range(1, MANY + 1))


@slow
def test_a_cancelled_job_heals_its_finished_pages_and_stays_cancelled(service, tenant, model):
    model.script = except_pages({2: Hold(threading.Event())})
    job_id = tenant.submit(numbered_document(2))
    tenant.wait_for_counts(job_id, succeeded=1)
    tenant.post(f"/v1/jobs/{job_id}/cancel")
    lose(service, job_id, "/pages/1-")

    reply = healed(tenant, f"/v1/jobs/{job_id}/markdown")

    assert reply.text == expected_markdown([1]) + "<!-- page 2 cancelled -->\n\n"
    assert tenant.wait(job_id)["status"] == "cancelled"


@slow
def test_a_batch_shows_a_loss_and_its_delivered_output_is_left_alone(service, tenant, folder):
    folder.grant(tenant, write=True)
    folder.put("in/a.tif", unique_document(2))
    order = {"prefix": f"{folder.url}in/", "output": f"{folder.url}out/"}
    batch_id = tenant.post("/v1/batches?wait=100", json=order).json()["id"]
    (job,) = tenant.read("/v1/jobs", batch=batch_id)["items"]
    lose_text(service, job["id"], 2)
    lose_source(service, job["id"])

    healed(tenant, f"/v1/jobs/{job['id']}/markdown")

    batch = tenant.read(f"/v1/batches/{batch_id}", wait=100)
    assert (batch["status"], batch["page_counts"]["failed"]) == ("partial", 1)
    assert folder.get("out/a.tif.md").decode() == expected_markdown([1, 2])


@pytest.mark.parametrize("how", EVERY_DAMAGE)
def test_a_damaged_page_is_no_cache_hit(service, tenant, model, how):
    text = long_text()
    model.script = lambda request: text
    lose(service, tenant.convert(numbered_document(1))["id"], "/pages/1-", how=how)

    job = tenant.convert(numbered_document(1))

    assert tenant.page(job["id"], 1).items() >= {"method": "model", "markdown": text}.items()


@pytest.mark.parametrize("how", ["corrupt", pytest.param("missing", marks=slow)])
def test_a_lost_preview_is_rendered_again(service, tenant, how):
    job_id = tenant.convert(numbered_document(1))["id"]
    image = tenant.get(f"/v1/jobs/{job_id}/pages/1/image").content
    lose(service, job_id, "/previews/", how=how)

    assert tenant.get(f"/v1/jobs/{job_id}/pages/1/image").content == image
    assert tenant.job(job_id)["revision"] == 1


@slow
def test_a_lost_figure_is_cut_again_and_never_costs_the_text(service, tenant):
    figure = '<div data-bbox="100 100 900 900" data-label="Figure"><p>A wheel</p></div>'
    with ScriptedServer(load_catalogue(None)["surya-2"].weights, lambda request: figure) as server:
        worker = service.start_worker(server, model="surya-2")
        try:
            job_id = tenant.convert(unique_document(1), model="surya-2", figures="true")["id"]
            path, markdown = f"/v1/jobs/{job_id}/figures/p1-1.jpg", tenant.markdown(job_id)
            image = tenant.get(path).content
            lose(service, job_id, "p1-1.jpg", how="corrupt")
            assert healed(tenant, path).content == image

            tenant.wait(job_id)
            lose(service, job_id, "p1-1.jpg")
            lose_source(service, job_id)
            assert problem(healed(tenant, path)) == (409, "no_result")
            job = tenant.wait(job_id)
            assert (job["status"], job["retry_error"]["code"]) == ("succeeded", "source_lost")
            assert tenant.markdown(job_id) == markdown
        finally:
            worker.terminate()
            worker.wait()


@pytest.mark.parametrize("how", EVERY_DAMAGE)
def test_a_lost_stored_file_is_refused_with_the_code(service, tenant, how):
    upload = {"file": ("a.tif", unique_document(1))}
    file_id = tenant.post("/v1/files", files=upload, data={"purpose": "ocr"}).json()["id"]
    DAMAGES[how](service, f"files/{file_id}/document")

    order = {"model": "mistral-ocr-latest", "document": {"type": "file", "file_id": file_id}}
    for reply in (tenant.get(f"/v1/files/{file_id}/content"), tenant.post("/v1/ocr", json=order)):
        assert (reply.status_code, reply.json()["code"]) == (410, "source_lost")
