"""PUT /process, called as Open WebUI's external loader calls it."""

from urllib.parse import quote

from tests.support.model_server import CutOff
from tests.support.numbered_pages import except_pages, numbered_document, text_of
from tests.support.protocols import jobs_of
from tests.support.tenant import problem


def test_each_page_is_a_document_with_its_metadata(tenant, stranger):
    headers = {"X-Filename": quote("Überweisung 1"), "Content-Type": "image/tiff"}

    reply = tenant.put("/process", data=numbered_document(2), headers=headers)

    (job,) = jobs_of(tenant)
    shared = {"total_pages": 2, "job_id": job["id"], "model": "lightonocr-2"}
    one, two = (
        shared | {name: page[name] for name in ("checked_by", "confidence")}
        for page in tenant.pages(job["id"])
    )
    assert reply.json() == [
        {"page_content": text_of(1), "metadata": {"page": 0, "page_label": "1"} | one},
        {"page_content": text_of(2), "metadata": {"page": 1, "page_label": "2"} | two},
    ]
    assert job["filename"] == "Überweisung 1"
    assert not jobs_of(stranger)


def test_a_page_that_was_cut_off_is_an_error_and_not_its_saved_half(tenant, model):
    model.script = except_pages({2: CutOff("Half of the")})

    reply = tenant.put("/process", data=numbered_document(2))

    assert problem(reply) == (422, "conversion_failed")
    job_id = jobs_of(tenant)[0]["id"]
    assert f"Page 2 (counting from 1) of {job_id} failed with truncated" in reply.json()["detail"]


def test_a_request_without_a_document_or_a_key_is_refused(tenant):
    assert problem(tenant.put("/process", data=b"\x7fELF")) == (415, "unsupported_type")
    assert problem(tenant.put("/process")) == (422, "empty_file")
    assert problem(tenant.put("/process", headers={"Authorization": None})) == (401, "unauthorized")
