"""What a drop uploads, and with which options."""

import pytest
from playwright.sync_api import expect

from tests.support.numbered_pages import numbered_document

pytestmark = pytest.mark.slow


def test_pages_left_on_new_job_do_not_apply_to_a_file_dropped_elsewhere(console, tenant):
    page = console.page
    tenant.convert(numbered_document(3), name="part.tif", pages="2")
    console.sign_in()
    options = page.get_by_role("form", name="Options")
    options.get_by_role("combobox", name="Model").select_option("lightonocr-2")
    options.get_by_label("Pages").fill("1")
    options.get_by_label("Priority").select_option("low")
    options.get_by_label("Leave out running heads").check()
    console.open_job("part.tif")

    console.drop({"whole.tif": numbered_document(3)})

    row = console.jobs.get_by_role("link", name="whole.tif")
    expect(row).to_contain_text("Succeeded")
    job = tenant.read("/v1/jobs")["items"][0]
    assert (job["page_counts"]["succeeded"], job["priority"]) == (3, "low")
    expect(row).not_to_contain_text("only")
    for place in (console.jobs.get_by_role("link", name="part.tif"), page.locator("#progress")):
        expect(place).to_contain_text("1 of 1 page read · only page 2 was asked for")

    console.drop({"next.tif": b""}, event="dragover")
    expect(page.locator("#drop-target")).to_be_visible()
    expect(page.locator("#drop-options")).to_have_text(
        "All pages · lightonocr-2 · low priority · without running heads and feet"
    )


def test_dragging_the_image_of_a_page_uploads_nothing(console, tenant):
    page = console.page
    console.open_a_page(tenant.convert(numbered_document(1))["id"])
    image = page.get_by_alt_text("Image of page 1")
    expect(image).not_to_have_js_property("naturalWidth", 0)
    # Playwright's mouse leaves out the file that the browser adds to an image on the move.
    dragged = page.evaluate_handle("new DataTransfer()")
    image.dispatch_event("dragstart", {"dataTransfer": dragged})
    dragged.evaluate(
        "(dragged, bytes) => { dragged.items.add(new File([new Uint8Array(bytes)], 'image.jpg')) }",
        list(numbered_document(1)),
    )

    for event in ("dragover", "drop"):
        console.text.dispatch_event(event, {"dataTransfer": dragged})

    console.drop({"next.tif": numbered_document(1)})
    expect(console.jobs.get_by_role("link", name="next.tif")).to_contain_text("Succeeded")
    assert [job["filename"] for job in tenant.read("/v1/jobs")["items"]] == ["next.tif", "document"]


def test_a_dropped_folder_is_read_with_its_folders(console, tenant, tmp_path):
    for name in ("box/a.tif", "box/2026/a.tif", "box/.DS_Store"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(numbered_document(1))
    (tmp_path / "empty").mkdir()
    console.sign_in()
    expect(console.button("Choose files")).to_be_visible()
    chromium = console.page.context.new_cdp_session(console.page)

    for folder in ("box", "empty"):
        data = {"items": [], "files": [str(tmp_path / folder)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            chromium.send(
                "Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data}
            )

    expect(console.jobs.get_by_role("link", name="Succeeded")).to_have_count(2)
    expect(console.jobs).to_contain_text("There are no files in this folder.")
    names = {job["filename"] for job in tenant.read("/v1/jobs")["items"]}
    assert names == {"box/a.tif", "box/2026/a.tif"}
