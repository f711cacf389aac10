"""A document's structure, and the options that bear on reading it, as users get them."""

import pytest

from tests.support.documents import PROSE, drawn_pdf, scanned
from tests.support.model_server import ScriptedServer
from tests.support.scripts import RUSSIAN, written
from tests.support.tenant import problem

TITLES = [("Machines", 0), ("The wheel", 1), ("The press", 1), ("People", 0)]


def page_with(title, level):
    def paint(canvas):
        canvas.bookmarkPage(title)
        canvas.addOutlineEntry(title, title, level)
        canvas.drawString(72, 700, "The Aldbeck Mill, and how it is run.")
        canvas.drawString(72, 600, title)
        canvas.drawString(72, 560, f"{title} comes first. {PROSE[:40]}.")

    return paint


MANUAL = drawn_pdf(*(page_with(*each) for each in TITLES))


def test_a_manual_has_an_outline_and_no_running_heads(tenant):
    job = tenant.convert(MANUAL, text_layer="auto", headers_footers="omit")

    machines, people = tenant.read(f"/v1/jobs/{job['id']}/outline")["sections"]
    assert [(each["title"], each["level"], each["page"]) for each in machines["sections"]] == [
        ("The wheel", 2, 2),
        ("The press", 2, 3),
    ]
    assert (people["title"], people["sections"]) == ("People", [])
    markdown = tenant.markdown(job["id"])
    assert "<!-- page 2 -->\n\n## The wheel\n" in markdown
    assert "Aldbeck" not in markdown


def test_a_language_that_no_reader_knows_is_refused(tenant):
    reply = tenant.upload(MANUAL, language="en, klingon")
    assert problem(reply) == (422, "invalid_option")
    assert "klingon" in reply.json()["detail"]


@pytest.mark.slow
def test_tesseract_is_fetched_when_a_page_first_needs_it(deploy, tmp_path):
    folder, text = tmp_path / "tesseract", " ".join(RUSSIAN)
    with ScriptedServer(script=lambda request: text) as model:
        tenant = deploy(tesseract_dir=str(folder)).start(model).new_tenant()
        tenant.convert(MANUAL, text_layer="auto")
        assert not folder.exists()

        job = tenant.convert(scanned(drawn_pdf(written(RUSSIAN), size=(400, 380))))

    assert list(folder.glob("*/bin/tesseract"))
    assert tenant.page(job["id"], 1)["checked_by"] in ("sample", "full")
