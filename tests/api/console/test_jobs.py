import json
import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.documents import text_pdf
from tests.support.model_server import Hold, HttpError
from tests.support.numbered_pages import except_pages, numbered_document, read_number, text_of
from tests.support.office import zipped

pytestmark = pytest.mark.slow

REFUSED = HttpError(400, "This image is not to my taste")


def test_a_document_is_uploaded_watched_read_retried_and_downloaded(console, tenant, model):
    page, release = console.page, threading.Event()
    model.script = except_pages({2: REFUSED, 3: Hold(release, text_of(3))})
    console.sign_in()
    page.get_by_role("form", name="Options").get_by_label("Pages").fill("1-3")
    console.choose_files({"scan.tif": numbered_document(4)})

    for label in ("Page 1, read", "Page 2, failed", "Page 3, being read"):
        expect(console.cell(label)).to_be_visible()
    expect(console.jobs).to_contain_text("1 of 3 pages read · only pages 1-3 were asked for")
    expect(console.text).to_have_text(text_of(1))
    expect(page.get_by_alt_text("Image of page 1")).not_to_have_js_property("naturalWidth", 0)

    release.set()
    expect(console.status).to_have_text("Partial")
    console.button("1 failed").click()
    expect(page.locator("#page-notice")).to_contain_text("This page failed (model_error).")

    model.script = read_number
    console.button("Read again…").click()
    console.button("Retry").click()
    expect(console.text).to_have_text(text_of(2))
    expect(console.cell("Page 2, read")).to_be_visible()
    expect(console.status).to_have_text("Succeeded")

    job_id = tenant.read("/v1/jobs")["items"][0]["id"]
    assert download(console, "markdown") == ("scan.tif.md", tenant.markdown(job_id))
    assert len(json.loads(download(console, "JSON")[1])["pages"]) == 3


def test_a_page_keeps_its_text_when_reading_it_again_fails_or_is_cancelled(console, tenant, model):
    page = console.page
    console.open_a_page(tenant.convert(numbered_document(3))["id"])

    def expect_the_earlier_text(reason):
        expect(page.locator("#job-notice")).to_contain_text(reason)
        expect(page.locator("#page-notice")).to_contain_text(re.compile(f"{reason}.*earlier"))
        expect(console.status).to_have_text("Succeeded")
        expect(console.jobs).to_contain_text("3 of 3 pages read")
        expect(console.text).to_have_text(text_of(1))

    model.script = except_pages({1: REFUSED})
    console.button("Read again…").click()
    console.button("Retry").click()
    expect_the_earlier_text("not to my taste")

    console.button("Read again…").click()
    console.dialog.get_by_label("Pages").fill("1-3")
    console.dialog.get_by_label("Model").select_option("granite-docling")
    console.button("Retry").click()
    console.button("Cancel job").click()
    expect_the_earlier_text("cancelled")


def test_an_archive_shows_its_files_and_gives_a_searchable_pdf(console, tenant, model):
    page = console.page
    console.tolerate("409")  # A text has no image.
    console.sign_in()
    page.get_by_label("Also make a searchable PDF").check()
    console.choose_files({"a.zip": zipped({"1.txt": "Typed.", "2.tif": numbered_document(1)})})

    expect(console.status).to_have_text("Succeeded")
    expect(console.text).to_have_text("Typed.")
    expect(page.locator("#page-facts")).to_contain_text("1.txt")
    expect(page.locator("#job-notice")).to_contain_text("have no image, and are not in the PDF: 1.")
    with page.expect_download() as started:
        page.get_by_label("Download another format").select_option(label="Searchable PDF")
    assert started.value.suggested_filename == "a.zip.pdf"
    assert started.value.path().read_bytes().startswith(b"%PDF")


def download(console, kind):
    with console.page.expect_download() as started:
        console.button(f"Download {kind}").click()
    return started.value.suggested_filename, started.value.path().read_text()


def test_the_keyboard_reaches_every_page_and_a_retry(console, tenant, model):
    model.script = except_pages({38: REFUSED})
    job = tenant.convert(numbered_document(40))
    console.open_a_page(job["id"])
    focused = console.page.locator(":focus")

    # Five controls for the job, the jump to its failure, and one stop for the whole grid.
    console.press(*["Tab"] * 7)
    expect(focused).to_have_accessible_name("Page 1, read")
    console.press("ArrowRight", "ArrowRight", "Enter")
    expect(console.text).to_have_text(text_of(3))
    above = focused.bounding_box()
    console.press("ArrowDown")
    below = focused.bounding_box()
    assert (below["x"], below["y"] > above["y"]) == (above["x"], True)
    console.press("End", "Space", "p")
    expect(console.text).to_have_text(text_of(39))

    model.script = read_number
    console.press("f")
    expect(focused).to_have_accessible_name("Page 38, failed")
    console.press(*["Tab"] * 7, "Enter")
    expect(console.dialog.get_by_label("Pages")).to_have_value("38")
    # The error advises another model.
    expect(console.dialog.get_by_label("Model")).to_be_focused()
    console.press("Tab", "Enter")
    expect(console.text).to_have_text(text_of(38))


def test_a_dropped_stream_is_resumed_and_an_outage_is_shown_until_it_ends(console, tenant, model):
    page, release, resumed_from = console.page, threading.Event(), []
    model.script = except_pages({2: Hold(release, text_of(2))})
    job_id = tenant.submit(numbered_document(2))

    def one_event_and_the_end(route):
        resumed_from.append(route.request.headers["last-event-id"])
        route.fulfill(body='id: 1\nevent: job.queued\ndata: {"page": null}\n\n')

    page.route("**/events", one_event_and_the_end, times=1)
    with page.expect_request(lambda request: request.headers.get("last-event-id") == "1"):
        console.sign_in(job_id)
    expect(console.cell("Page 2, being read")).to_be_visible()
    assert resumed_from == [""]

    console.tolerate("ERR_INTERNET_DISCONNECTED")
    page.context.set_offline(True)
    expect(page.get_by_text("Pagemill cannot be reached. Trying again")).to_be_visible()
    release.set()
    tenant.wait(job_id)
    page.context.set_offline(False)
    expect(console.cell("Page 2, read")).to_be_visible()
    expect(page.locator("#outage")).to_be_empty()


def test_a_job_that_waits_says_why_and_can_be_cancelled_moved_and_deleted(console, tenant):
    job_id = tenant.submit(numbered_document(2), model="granite-docling")
    console.sign_in(job_id)
    expect(console.jobs).to_contain_text("No worker serves the model granite-docling.")
    expect(console.cell("Page 2, waiting")).to_be_visible()

    console.button("Cancel job").click()
    expect(console.cell("Page 2, cancelled")).to_be_visible()

    console.button("Retry…").click()
    console.dialog.get_by_label("Model").select_option("lightonocr-2")
    console.button("Retry").click()
    expect(console.status).to_have_text("Succeeded")

    console.button("Delete…").click()
    console.button("Delete").click()
    expect(console.jobs.get_by_text("No jobs here yet.")).to_be_visible()
    assert tenant.get(f"/v1/jobs/{job_id}").status_code == 404


def test_dropped_files_are_refused_in_words_or_wait_for_their_password(console, model):
    page = console.page
    model.script = lambda request: "The secret."
    console.tolerate("status of (415|422)")
    console.sign_in()
    expect(console.button("Choose files")).to_be_visible()
    files = {"notes.pdf": b"Only text.", "locked.pdf": text_pdf(["The secret."], password="sesame")}
    console.drop(files)

    expect(console.jobs.get_by_role("alert")).to_have_text([re.compile(r"\.pdf")])
    console.jobs.get_by_role("link", name="locked.pdf").click()
    console.button("Retry…").click()
    expect(console.dialog.get_by_label("PDF password")).to_be_focused()
    page.keyboard.insert_text("sesame")
    console.dialog.get_by_label("Pages").fill("first")
    console.press("Enter")
    expect(console.dialog.get_by_role("alert")).to_contain_text("pages")
    console.dialog.get_by_label("Pages").clear()
    console.press("Enter")
    expect(console.text).to_have_text("The secret.")
