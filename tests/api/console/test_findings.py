import pytest
from playwright.sync_api import expect

from tests.support.documents import PROSE, text_pdf
from tests.support.numbered_pages import numbered_document

pytestmark = pytest.mark.slow


def test_a_finding_is_marked_on_the_image_beside_both_readings(console, tenant, model):
    model.script = lambda request: PROSE.replace("1887", "1837")
    job = tenant.convert(text_pdf([PROSE]), verify="off")
    left, top, *_ = tenant.page(job["id"], 1)["findings"][0]["bbox"]

    console.open_a_page(job["id"])

    finding = console.page.get_by_role("list", name="Findings").get_by_role("listitem")
    expect(finding.get_by_role("definition")).to_have_text(["1837", "1887"])
    mark = console.page.locator("#marks > *")
    mark.click()
    expect(finding).to_be_focused()
    place, sheet = mark.bounding_box(), console.page.locator("#sheet").bounding_box()
    assert (place["x"] - sheet["x"]) / sheet["width"] == pytest.approx(left, abs=0.02)
    assert (place["y"] - sheet["y"]) / sheet["height"] == pytest.approx(top, abs=0.02)


def test_what_a_finding_quotes_stays_text(console, tenant):
    markup = "<img src=x onerror=alert(1)>"
    finding = {
        "code": "disagrees",
        "detail": "Odd.",
        "bbox": None,
        "read": markup,
        "expected": None,
    }
    console.replace_pages(findings=[finding])

    console.open_a_page(tenant.convert(numbered_document(1))["id"])

    expect(console.page.get_by_role("definition")).to_have_text([markup, "nothing"])


def test_a_warned_job_stands_out_in_the_list_and_can_be_filtered_for(console, tenant, model):
    tenant.convert(numbered_document(1), name="clean")
    model.script = lambda request: "Other text."
    tenant.convert(text_pdf([PROSE]), name="doubtful")

    console.sign_in()

    doubtful = console.jobs.get_by_role("link", name="doubtful")
    expect(doubtful).to_contain_text("1 page with a warning")
    expect(doubtful.locator(".badge")).to_have_attribute("data-tone", "warned")
    expect(console.jobs.get_by_role("link")).to_have_count(2)
    console.page.get_by_label("Show jobs").select_option("With warnings")
    expect(console.jobs.get_by_role("link")).to_have_count(1)
    expect(doubtful).to_be_visible()
