import json

import pytest
from playwright.sync_api import expect

from tests.support import invoices
from tests.support.documents import text_pdf
from tests.support.model_server import in_turn

pytestmark = pytest.mark.slow


def test_a_click_on_a_value_shows_its_place_at_any_zoom(console, extractor):
    page = console.page
    extractor.script = in_turn(invoices.reply(order="<b>PO-7781</b>"))
    console.sign_in()
    page.get_by_label("Fields to extract").fill(json.dumps(invoices.SCHEMA))
    console.choose_files({"invoice.pdf": text_pdf(["", invoices.MARKDOWN])})
    fields = page.get_by_role("region", name="Fields")
    expect(fields.get_by_role("row", name="<b>PO-7781</b>")).to_contain_text("does not print")
    expect(console.jobs).to_contain_text("1 warning on its fields")
    width = page.locator("#sheet").bounding_box()["width"]
    for _ in range(2):
        console.button("Zoom in").click()

    fields.get_by_role("button", name="1290.5").click()

    expect(page.get_by_alt_text("Image of page 2")).to_be_visible()
    mark = page.locator("#field-marks > *")
    expect(mark).to_be_in_viewport(ratio=1)
    box, sheet = mark.bounding_box(), page.locator("#sheet").bounding_box()
    height = (box["y"] + box["height"] / 2 - sheet["y"]) / sheet["height"]
    assert height == pytest.approx(invoices.height_of("Total 1,290.50"), abs=0.01)
    assert sheet["width"] == pytest.approx(2 * width, rel=0.05)
