"""Office files and containers, as users get them."""

import io

from PIL import Image

from tests.support.documents import PROSE, text_image
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import numbered_document, text_of
from tests.support.office import mail, sheet_of, slide_show, word_file, zipped
from tests.support.tenant import problem
from tests.support.waiting import wait_until

LETTER = word_file(lambda document: document.add_paragraph("Send rags."))
ARCHIVE = zipped(
    {
        "scan 10.tif": numbered_document(2, first=5),
        "scan 9.tif": numbered_document(1),
        "broken.pdf": b"%PDF-1.7\n",
        "a letter.docx": LETTER,
    }
)


def test_only_a_picture_of_text_waits_for_a_worker(deploy):
    deployment = deploy().start()
    tenant = deployment.new_tenant()
    job = tenant.convert(LETTER)
    assert tenant.markdown(job["id"]) == "<!-- page 1 -->\n\nSend rags.\n\n"
    assert (tenant.page(job["id"], 1)["method"], job["usage"]["prompt_tokens"]) == ("native", 0)
    assert problem(tenant.get(f"/v1/jobs/{job['id']}/pages/1/image")) == (409, "no_result")

    show = slide_show(("Plain", "Typed."), ("Pictured", text_image(PROSE * 2)))
    job_id = tenant.submit(show, figures=True, verify="off")
    wait_until(lambda: (tenant.job(job_id)["waiting_for"] or {}).get("code") == "no_worker")
    tenant.wait_for_counts(job_id, succeeded=1, pending=1)
    with ScriptedServer(script=lambda request: PROSE) as model:
        deployment.start_worker(model)
        assert tenant.wait(job_id)["status"] == "succeeded"

    page = tenant.page(job_id, 2)
    assert page["markdown"].startswith("## Pictured\n\n![Figure](figures/p2-1.jpg)")
    assert page["markdown"].endswith(PROSE.strip())
    assert tenant.get(f"/v1/jobs/{job_id}/figures/p2-1.jpg").content.startswith(b"\xff\xd8")
    assert len(model.requests) == 1


def test_an_archives_pages_name_their_files_and_a_broken_one_fails_alone(tenant):
    job = tenant.convert(ARCHIVE, verify="off")

    assert job["status"] == "partial"
    assert tenant.markdown(job["id"]) == (
        "<!-- page 1 -->\n\n<!-- part: a letter.docx -->\n\nSend rags.\n\n"
        "<!-- page 2 failed: render_failed -->\n\n<!-- part: broken.pdf -->\n\n"
        f"<!-- page 3 -->\n\n<!-- part: scan 9.tif -->\n\n{text_of(1)}\n\n"
        f"<!-- page 4 -->\n\n<!-- part: scan 10.tif -->\n\n{text_of(5)}\n\n"
        f"<!-- page 5 -->\n\n<!-- part: scan 10.tif -->\n\n{text_of(6)}\n\n"
    )
    (failed,) = tenant.pages(job["id"], status="failed")
    assert (failed["part"], "damaged" in failed["error"]["detail"]) == ("broken.pdf", True)
    image = tenant.get(f"/v1/jobs/{job['id']}/pages/5/image").content
    assert Image.open(io.BytesIO(image)).width == 206

    tenant.post(f"/v1/jobs/{job['id']}/retry", json={"pages": "1-2"}).raise_for_status()
    assert tenant.wait(job["id"])["page_counts"] == job["page_counts"]


def test_pages_are_chosen_through_all_of_a_container(tenant):
    job = tenant.convert(ARCHIVE, pages="1,5", verify="off")
    assert [tenant.page(job["id"], n)["markdown"] for n in (1, 5)] == ["Send rags.", text_of(6)]


def test_a_lost_page_of_an_office_file_is_read_again(tenant, service):
    job = tenant.convert(LETTER)
    service.storage.delete([key for key in service.objects(job["id"]) if "/pages/" in key])
    assert "Send rags." in tenant.markdown(job["id"])


def test_open_webui_may_send_anything(tenant):
    def loaded(name, data):
        reply = tenant.put("/process", data=data, headers={"X-Filename": name})
        assert reply.ok, reply.text
        return [(page["metadata"].get("part"), page["page_content"]) for page in reply.json()]

    table = "| a | b |\n| --- | --- |\n| 1 | 2 |"
    assert loaded("a.csv", b"a;b\n1;2") == [(None, table)]
    assert loaded("a.xlsx", sheet_of([["a", "b"], [1, 2]])) == [(None, f"## Sheet\n\n{table}")]
    _, letter, program = loaded(
        "a.eml", bytes(mail("Hi", None, {"a.docx": LETTER, "b": b"\x7fELF"}))
    )
    assert letter == ("a.docx", "Send rags.")
    assert program[1].startswith("<!-- warning: render_failed: This is a program")
