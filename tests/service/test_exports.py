"""Asking for exports, and getting them by each way out."""

import json

import pytest

from tests.support.numbered_pages import except_pages, numbered_document, text_of
from tests.support.tenant import problem

EVERY = "pdf,hocr,alto,txt,chunks,source"


def test_text_chunks_and_the_source_can_be_had_of_any_job(tenant, model):
    model.script = except_pages({2: "!" * 5000})
    job = tenant.convert(numbered_document(3), name="<b>.tif", verify="off")
    path = f"/v1/jobs/{job['id']}"

    first, second, third, rest = tenant.get(f"{path}/text").text.split("\f")
    assert (first, third, rest) == (f"{text_of(1)}\n", f"{text_of(3)}\n", "")
    assert second.startswith("[page 2 failed ")
    (chunk, *_) = tenant.read(f"{path}/chunks", max_chars=500)["items"]
    assert (chunk["index"], chunk["pages"][0], chunk["headings"]) == (0, 1, [])
    assert problem(tenant.get(f"{path}/chunks?max_chars=5")) == (422, "invalid_option")
    source = tenant.get(f"{path}/source")
    assert source.content == numbered_document(3)
    assert source.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%3Cb%3E.tif"
    for name in ("pdf", "hocr", "alto"):
        reply = tenant.get(f"{path}/{name}")
        assert (problem(reply), f"exports={name}" in reply.text) == ((409, "no_result"), True)


def test_exports_are_taken_as_typed_and_imply_a_full_check(tenant):
    job = tenant.convert(numbered_document(1), exports=" ALTO; hOCR ")
    assert [each["format"] for each in job["exports"]] == ["hocr", "alto"]
    assert tenant.page(job["id"], 1)["checked_by"] == "full"
    assert 'class="ocrx_word"' in tenant.get(f"/v1/jobs/{job['id']}/hocr").text


@pytest.mark.parametrize("options", [{"exports": "docx"}, {"exports": "pdf", "verify": "sample"}])
def test_what_cannot_be_exported_is_refused(tenant, options):
    assert problem(tenant.upload(numbered_document(1), **options)) == (422, "invalid_option")


def test_a_page_from_the_cache_has_its_places(tenant):
    tenant.convert(numbered_document(1), verify="full")
    jobs = [tenant.convert(numbered_document(1), exports=name) for name in ("pdf", "alto")]
    assert [tenant.page(job["id"], 1)["method"] for job in jobs] == ["model", "cache"]
    assert '<String CONTENT="page" WC=' in tenant.get(f"/v1/jobs/{jobs[1]['id']}/alto").text


def test_a_batch_writes_every_export_beside_its_inputs_once(tenant, folder):
    def run(**options):
        asked = {"prefix": folder.url, "output": folder.url, **options}
        return tenant.post("/v1/batches?wait=60", json=asked).json()

    folder.grant(tenant, write=True)
    folder.put("a.tif", numbered_document(2))
    run()
    assert run(exports=EVERY.split(","))["job_counts"]["succeeded"] == 1
    suffixes = ["", ".alto.xml", ".chunks.json", ".hocr", ".json", ".md", ".pdf", ".source", ".txt"]
    assert folder.names() == [f"a.tif{suffix}" for suffix in suffixes]
    assert folder.get("a.tif.pdf").startswith(b"%PDF")
    assert json.loads(folder.get("a.tif.chunks.json"))["items"][0]["pages"] == [1, 2]

    folder.put("notes.md", b"# Notes")
    again = run(exports="txt")
    assert (again["inputs"], again["skipped"]) == (2, 1)
    assert folder.get("notes.md.txt") == b"Notes\n\f"
