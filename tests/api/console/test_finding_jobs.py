"""The list of jobs: searching it, and keeping one's place in it."""

import pytest
from playwright.sync_api import expect

from pagemill_core.ids import new_id
from tests.support.numbered_pages import numbered_document

pytestmark = pytest.mark.slow

LONG_NAME = "2026 accounts payable, Harbour Paper Mills, invoice HP-20417 with delivery note.tif"


def add_history(service, tenant, count):
    service.database.rows(
        """INSERT INTO jobs (public_id, tenant_id, status, finished_at, priority, model, options,
                             page_model, page_options, use_cache, source_key, filename)
           SELECT id, :tenant, 'cancelled', now(), 1, 'cpu', '{}', 'cpu', '{}', true, 'gone',
                  'scan-' || lpad(CAST(n AS text), 3, '0')
           FROM unnest(CAST(:ids AS text[])) WITH ORDINALITY AS made (id, n)""",
        tenant=tenant.id,
        ids=[new_id("job") for _ in range(count)],
    )


def test_a_job_is_found_by_part_of_its_name_and_no_filter_hides_an_upload(console, tenant, service):
    job = tenant.convert(numbered_document(1), name=LONG_NAME)
    add_history(service, tenant, 60)
    console.sign_in()

    console.page.get_by_label("Find by name").fill("hp-204")

    rows = console.jobs.get_by_role("link")
    expect(rows).to_have_count(1)
    expect(rows.locator("time")).to_have_attribute("datetime", job["created_at"])
    assert rows.locator(".name").evaluate("name => name.scrollWidth <= name.clientWidth")
    console.page.get_by_label("Show jobs").select_option("failed")
    expect(console.jobs.get_by_text("No job matches.")).to_be_visible()
    console.drop({"new.tif": numbered_document(1), "newer.tif": numbered_document(1)})
    expect(console.jobs.get_by_role("link", name="new.tif")).to_be_visible()


@pytest.mark.parametrize("width", [1280, 390], ids=["desktop", "phone"])
def test_the_list_keeps_its_place_across_older_back_and_reload(console, tenant, service, width):
    page = console.page
    page.set_viewport_size({"width": width, "height": 800})
    add_history(service, tenant, 120)
    console.sign_in()

    def row(number):
        return console.jobs.get_by_role("link", name=f"scan-{number:03}")

    console.button("Older").click()
    expect(row(70)).to_be_in_viewport()
    row(30).click()
    expect(page.get_by_role("heading", name="scan-030")).to_be_in_viewport()
    page.go_back()
    expect(row(30)).to_be_in_viewport()
    page.reload()
    expect(row(30)).to_be_in_viewport()
    page.go_back()
    expect(row(71)).to_be_in_viewport()


def test_a_shared_address_survives_a_sign_in_with_the_wrong_key(console, tenant, service):
    job_id = tenant.convert(numbered_document(3), name="shared.tif")["id"]
    console.tolerate("status of 404")
    with service.new_tenant() as other:
        console.sign_in(f"{job_id}/2", key=other.key)

    console.button("Open it with another key").click()
    console.page.get_by_label("API key").fill(tenant.key)
    console.press("Enter")

    expect(console.page.get_by_alt_text("Image of page 2")).to_be_visible()
