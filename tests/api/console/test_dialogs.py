"""A dialog acts on the job that it names, and on no other."""

import pytest
from playwright.sync_api import expect

from tests.support.numbered_pages import numbered_document, text_of
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def job_ids(console, tenant):
    """Of `a.tif` and `b.tif`, which the console has opened in that order."""
    names = ("a.tif", "b.tif")
    ids = [tenant.convert(numbered_document(1), name=name)["id"] for name in names]
    console.sign_in()
    for name in names:
        console.open_job(name)
    return ids


def wait_for(page, condition, what):
    # Playwright calls its handlers only while it is being asked for something.
    wait_until(lambda: page.title() is not None and condition(), what=what)


def hold(page, method, address):
    """Returns a function that waits for the next such request, and gives its route."""
    held = []
    page.route(
        address,
        lambda route: held.append(route) if route.request.method == method else route.fallback(),
    )

    def next_route():
        wait_for(page, lambda: held, f"{method} {address}")
        return held.pop(0)

    return next_route


def test_a_dialog_closes_on_navigation_and_names_its_file(console, tenant, job_ids):
    page = console.page
    for button in ("Delete…", "Read again…"):
        console.button(button).click()
        page.go_back()
        expect(page.get_by_role("heading", name="a.tif", level=1)).to_be_visible()
        assert console.dialog.count() == 0

        console.button(button).click()
        expect(console.dialog.get_by_role("heading")).to_contain_text("a.tif")
        expect(console.dialog).to_contain_text(job_ids[0])
        page.go_forward()
        expect(page.get_by_role("heading", name="b.tif", level=1)).to_be_visible()

    assert [job["revision"] for job in tenant.read("/v1/jobs")["items"]] == [1, 1]


def test_a_slow_deletion_leaves_alone_the_job_that_was_opened_meanwhile(console, tenant, job_ids):
    page = console.page
    next_deletion = hold(page, "DELETE", "**/v1/jobs/*")
    console.button("Delete…").click()
    console.button("Delete").click()
    deletion = next_deletion()
    page.go_back()
    expect(page.get_by_role("heading", name="a.tif", level=1)).to_be_visible()
    console.press("Escape")
    console.button("Delete…").click()

    deletion.continue_()

    expect(console.jobs.get_by_role("link", name="b.tif")).to_have_count(0)
    assert job_ids[0] in page.url
    assert console.dialog.get_by_role("heading", name="a.tif").is_visible()
    assert [job["id"] for job in tenant.read("/v1/jobs")["items"]] == job_ids[:1]


def test_a_job_is_not_read_while_it_is_deleted_and_is_again_if_that_fails(console, tenant):
    page, job_id, called_off = console.page, tenant.convert(numbered_document(1))["id"], []
    page.on("requestfailed", lambda request: called_off.append(request.url))
    next_read, next_deletion = hold(page, "GET", "**/pages/1"), hold(page, "DELETE", "**/v1/jobs/*")
    console.sign_in(job_id)
    read = next_read()

    console.button("Delete…").click()
    console.button("Delete").click()
    deletion = next_deletion()
    wait_for(page, lambda: read.request.url in called_off, "the read to be called off")

    console.tolerate("status of 503")
    deletion.fulfill(status=503, json={"detail": "The database is away."})
    expect(console.dialog.get_by_role("alert")).to_have_text("The database is away.")
    console.button("Keep it").click()
    next_read().continue_()
    expect(console.text).to_have_text(text_of(1))


def test_a_retry_offers_the_option_that_the_error_advises(console, tenant):
    job = tenant.convert(numbered_document(1), max_tokens=1, verify="off")
    assert tenant.page(job["id"], 1)["error"]["code"] == "truncated"
    console.sign_in(job["id"])

    console.button("Retry…").click()

    expect(console.dialog).to_contain_text("The reply was cut off")
    expect(console.dialog.get_by_label("max_tokens")).to_be_focused()
    console.page.keyboard.insert_text("500")
    console.press("Enter")
    expect(console.status).to_have_text("Succeeded")
