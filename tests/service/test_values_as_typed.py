"""Values as people type and paste them mean what they plainly mean, by every way in."""

import pytest

from tests.support.documents import drawn_pdf
from tests.support.numbered_pages import expected_markdown, numbered_document
from tests.support.protocols import at_url, data_uri, image_part, user_says
from tests.support.tenant import problem

PAGE = numbered_document(1)
PADDINGS = ["{}\r", "{} ", "{}\N{NO-BREAK SPACE}", "\ufeff{}\r\n", "\t{}\N{ZERO WIDTH SPACE}"]


@pytest.mark.parametrize("as_form", [True, False])
def test_options_are_read_in_any_case_and_with_any_padding(tenant, as_form):
    typed = {
        "priority": "High",
        "model": " LightOnOCR-2\r",
        "text_layer": " auto ",
        "headers_footers": "OMIT\N{NO-BREAK SPACE}",
        "cache": " False ",
        "temperature": "0,5",
        "pages": "1—2, 4,",
        "webhook_url": " ",
    }
    document = numbered_document(4)

    if as_form:
        job = tenant.convert(document, **typed)
    else:
        job = tenant.convert(base64=f" {data_uri(document)}\n", **typed)

    assert (job["priority"], job["model"]) == ("high", "lightonocr-2")
    assert tenant.markdown(job["id"]) == expected_markdown([1, 2, 4])
    retry = {"model": "LIGHTONOCR-2 ", "pages": "All"}
    assert tenant.post(f"/v1/jobs/{job['id']}/retry", json=retry).json()["revision"] == 2


def test_a_reference_and_a_file_name_are_never_altered(tenant):
    job = tenant.job(tenant.submit(PAGE, reference=" Box 7 ", filename=" A.tif "))

    assert (job["reference"], job["filename"]) == (" Box 7 ", " A.tif ")
    assert len(tenant.read("/v1/jobs", reference=" Box 7 ")["items"]) == 1
    assert tenant.read("/v1/jobs", reference="Box 7")["items"] == []


def test_a_password_is_never_altered(tenant):
    document = drawn_pdf(lambda canvas: None, encrypt=" Secret ")

    assert tenant.convert(document, password=" Secret ")["status"] == "succeeded"
    assert tenant.convert(document, password="Secret")["error"]["code"] == "wrong_password"


def test_urls_are_fetched_and_called_without_their_padding(tenant, peer):
    peer.routes["/A.tif"] = PAGE

    ids = [
        tenant.submit(url=pad.format(f"{peer.url}/A.tif"), webhook_url=pad.format(f"{peer.url}/h"))
        for pad in PADDINGS
    ]

    assert {tenant.wait(job_id)["filename"] for job_id in ids} == {"A.tif"}
    assert {call.path for call in peer.wait_for_calls(2 * len(ids))} == {"/A.tif", "/h"}


def test_a_batch_takes_the_lines_of_a_file_saved_on_windows(tenant, peer):
    peer.routes = {"/a.tif": PAGE, "/b.tif": PAGE}
    lines = f"\ufeff{peer.url}/a.tif\r\n\r\n{peer.url}/b.tif \r\n".split("\n")

    batch = tenant.post("/v1/batches?wait=100", json={"urls": lines}).json()

    assert (batch["status"], batch["inputs"]) == ("succeeded", 2)
    assert sorted(call.path for call in peer.calls) == ["/a.tif", "/b.tif"]
    found = tenant.read("/v1/jobs", batch=f"{batch['id']}\r", status=" Succeeded")
    assert len(found["items"]) == 2
    assert len(tenant.read("/v1/batches", status="SUCCEEDED")["items"]) == 1
    assert len(tenant.pages(found["items"][0]["id"], status="Succeeded ")) == 1


def test_what_is_not_one_url_is_refused_by_name(tenant, peer):
    two = f"{peer.url}/a\r{peer.url}/b"

    for path, body, words in (
        ("/v1/jobs", {"url": two}, "url: it holds a line break"),
        ("/v1/batches", {"urls": [peer.url, two]}, "urls.1: it holds a line break"),
        ("/v1/batches", {"urls": ["", "\r"]}, "urls: it holds no URL"),
    ):
        reply = tenant.post(path, json=body)
        assert problem(reply) == (422, "invalid_option")
        assert words in reply.json()["detail"]


def test_s3_addresses_lose_their_padding_and_keep_their_keys_case(tenant, folder):
    folder.grant(tenant, write=True)
    folder.put("in/A.tif", PAGE)
    typed = folder.url.replace("s3://", " S3://")

    job = tenant.convert(url=f"{typed}in/A.tif\r", output=f"{typed}one ", filename="A.tif")
    body = {"prefix": f"{typed}in\N{NO-BREAK SPACE}", "output": f"{typed}all/\r"}
    batch = tenant.post("/v1/batches?wait=100", json=body).json()

    assert (job["status"], batch["status"]) == ("succeeded", "succeeded")
    assert folder.get("one/A.tif.md") == folder.get("all/A.tif.md")


def test_the_other_protocols_read_values_in_the_same_way(tenant, peer):
    peer.routes["/a.tif"] = numbered_document(3)
    asked = {"model": "Mistral-OCR-latest ", "document": at_url(f"{peer.url}/a.tif\r")}

    ocr = tenant.post("/v1/ocr", json=asked | {"pages": "0—1,"})
    messages = user_says({"type": "text", "text": "Read it."}, image_part(PAGE))
    chat = tenant.post("/v1/chat/completions", json={"model": "LightOnOCR-2", "messages": messages})
    file = tenant.post("/v1/files", files={"file": PAGE}, data={"purpose": "OCR "})

    assert [page["index"] for page in ocr.json()["pages"]] == [0, 1]
    assert chat.json()["model"] == "lightonocr-2"
    assert tenant.read("/v1/files", purpose="Ocr")["data"] == [file.json()]
