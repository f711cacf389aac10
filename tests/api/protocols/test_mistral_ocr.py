"""Mistral's SDK, unmodified, against /v1/ocr."""

import base64
import io

import pytest
from mistralai.client.errors import SDKError
from PIL import Image
from requests.exceptions import ChunkedEncodingError

from tests.support.damage import lose
from tests.support.documents import PROSE, text_image, text_pdf
from tests.support.model_server import HttpError, ScriptedServer
from tests.support.numbered_pages import except_pages, numbered_document, read_number, text_of
from tests.support.office import sheet_of
from tests.support.protocols import abandoned_request, at_url, data_uri, inline, jobs_of
from tests.support.tenant import problem
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer

LATEST = "mistral-ocr-latest"


def test_a_document_comes_back_with_pages_counted_from_zero(mistral, tenant):
    document = numbered_document(3)

    result = mistral.ocr.process(
        model=LATEST, document=inline(document) | {"document_name": "scan"}
    )

    assert [(p.index, p.markdown) for p in result.pages] == [(n, text_of(n + 1)) for n in range(3)]
    assert dict(result.pages[1].dimensions) == {"dpi": 200, "width": 202, "height": 80}
    assert (result.pages[1].images, result.pages[1].blocks) == ([], None)
    assert dict(result.usage_info) == {"pages_processed": 3, "doc_size_bytes": len(document)}
    assert result.model == "lightonocr-2"
    assert [job["filename"] for job in jobs_of(tenant)] == ["scan"]


def test_pages_are_chosen_by_list_or_by_range_from_any_kind_of_part(mistral, tenant):
    uri = data_uri(numbered_document(5))

    for pages, url in (([3, 0, 2, 2], uri), ("0, 2-3", {"url": uri, "detail": "high"})):
        document = {"type": "image_url", "image_url": url}
        result = mistral.ocr.process(model="lightonocr-2", document=document, pages=pages)

        assert [page.index for page in result.pages] == [0, 2, 3]
        assert result.pages[1].markdown == text_of(3)
    assert len(jobs_of(tenant)) == 1


def test_a_url_is_fetched_anew_once_its_job_has_ended(mistral, tenant):
    with WebPeer() as peer:
        for number in (1, 2):
            peer.routes["/scan"] = numbered_document(1, first=number)
            document = at_url(f"{peer.url}/scan") | {"document_name": "Invoice"}

            result = mistral.ocr.process(model=LATEST, document=document)

            assert result.pages[0].markdown == text_of(number)
    assert [job["filename"] for job in jobs_of(tenant)] == ["Invoice", "Invoice"]


def test_requests_that_are_sent_again_join_the_running_job(
    mistral, tenant, stranger, model, release, meanwhile
):
    body = {"model": LATEST, "document": inline(numbered_document(2))}
    with abandoned_request(tenant, "/v1/ocr", body):
        wait_until(lambda: model.in_flight == 2)
    file = mistral.files.upload(file={"file_name": "a", "content": numbered_document(2)})

    resent = [
        meanwhile(mistral.ocr.process, **body),
        meanwhile(mistral.ocr.process, model=LATEST, document={"file_id": file.id}),
    ]
    others = meanwhile(stranger.post, "/v1/ocr", json=body)
    wait_until(lambda: "pagemill_waiting_clients 3.0" in tenant.get("/metrics").text)
    release.set()

    for call in resent:
        assert [page.markdown for page in call.result().pages] == [text_of(1), text_of(2)]
    (job,) = jobs_of(tenant)
    assert others.result().headers["Pagemill-Job"] == jobs_of(stranger)[0]["id"] != job["id"]


def test_requests_that_arrive_together_share_one_job(mistral, tenant, meanwhile):
    document = inline(numbered_document(1))

    calls = [meanwhile(mistral.ocr.process, model=LATEST, document=document) for _ in range(5)]

    assert {call.result().pages[0].markdown for call in calls} == {text_of(1)}
    assert len(jobs_of(tenant)) == 1


def test_a_failed_page_is_an_error_and_a_later_request_starts_afresh(mistral, tenant, model):
    model.script = except_pages(dict.fromkeys((2, 4), HttpError(400, "Failed to load image")))
    document = inline(numbered_document(4))

    with pytest.raises(SDKError) as refusal:
        mistral.ocr.process(model=LATEST, document=document)

    (job,) = jobs_of(tenant)
    assert refusal.value.status_code == 422
    for fact in ("Page 2 ", job["id"], "model_error", "Failed to load image", "Also failed: 4."):
        assert fact in str(refusal.value)
    model.script = read_number
    assert mistral.ocr.process(model=LATEST, document=document).pages[1].markdown == text_of(2)


def test_a_reply_waits_for_a_lost_page_to_be_read_again(tenant, service):
    body = {"document": inline(numbered_document(2))}
    first = tenant.post("/v1/ocr", json=body)
    lose(service, first.headers["Pagemill-Job"], "/pages/2-")

    assert tenant.post("/v1/ocr", json=body).json() == first.json()


def test_a_reply_that_loses_pages_on_the_way_never_passes_for_whole(tenant, service):
    last = 13
    body = {"document": inline(numbered_document(last))}
    job_id = tenant.post("/v1/ocr", json=body).headers["Pagemill-Job"]
    lose(service, job_id, f"/pages/{last}-")

    with pytest.raises(ChunkedEncodingError):
        tenant.post("/v1/ocr", json=body)

    assert "reply broken off" in service.api.log
    assert tenant.post("/v1/ocr", json=body).json()["pages"][-1]["markdown"] == text_of(last)
    # What a reply meets if the job is deleted just before it is written.
    service.database.rows(
        "DELETE FROM pages USING jobs WHERE job_id = jobs.id AND public_id = :id", id=job_id
    )
    assert problem(tenant.post("/v1/ocr", json=body)) == (422, "conversion_failed")
    tenant.delete(f"/v1/jobs/{job_id}")


def test_a_document_that_cannot_be_opened_is_an_error_with_its_cause(mistral):
    with pytest.raises(SDKError, match=r"Status 422.*job_\w+ failed with password_required"):
        mistral.ocr.process(model=LATEST, document=inline(text_pdf(["One"], password="sesame")))


def test_a_job_without_a_worker_is_reported_and_kept_for_the_next_try(mistral, tenant):
    for seconds in ("0.1", "0"):
        with pytest.raises(SDKError, match=r"Status 409.*job_\w+ has not moved.*olmocr-2"):
            mistral.ocr.process(
                model="olmocr-2",
                document=inline(numbered_document(1)),
                http_headers={"Pagemill-Stall-Timeout": seconds},
            )

    assert [job["status"] for job in jobs_of(tenant)] == ["queued"]


def test_an_office_file_comes_with_its_tables_apart_and_its_links(mistral):
    html = b"<html><a href='https://example.com/'>Mill</a><table><tr><td>a<td>b</table>"
    book = sheet_of([["a", "b"], [1, 2]])

    (page,) = mistral.ocr.process(model=LATEST, document=inline(book), table_format="html").pages
    assert (page.markdown, page.dimensions) == ("## Sheet\n\n[tbl-0.html](tbl-0.html)", None)
    assert "<tr><td>1</td><td>2</td></tr>" in page.tables[0].content
    (page,) = mistral.ocr.process(model=LATEST, document=inline(html)).pages
    assert (page.hyperlinks, page.tables) == (["https://example.com/"], [])


def test_confidences_are_given_for_the_page_its_blocks_or_its_words(mistral, model):
    model.script = lambda request: PROSE

    def read(granularity):
        asked = {"document": inline(text_pdf([PROSE])), "include_blocks": True}
        return mistral.ocr.process(
            model=LATEST, confidence_scores_granularity=granularity, **asked
        ).pages[0]

    assert read("page").confidence_scores.average_page_confidence_score == 1
    assert read("block").blocks[0].confidence_scores.minimum_content_confidence_score == 1
    page = read("word")
    words = page.confidence_scores.word_confidence_scores
    assert [page.markdown[x.start_index :].split()[0] for x in words] == PROSE.split()


def test_what_cannot_be_honoured_is_refused_by_name_before_any_job(tenant):
    for name, value in {
        "table_format": "csv",
        "document_annotation_format": {"type": "json_schema"},
        "never_heard_of": 1,
        "model": "gpt-4o",
        "pages": "3-1",
        "document": {"document_url": "data:,", "file_id": "both"},
    }.items():
        reply = tenant.post("/v1/ocr", json={"document": inline(numbered_document(1)), name: value})

        assert problem(reply) == (422, "invalid_option")
        assert name in reply.json()["detail"]
    reply = tenant.post("/v1/ocr", json={"document": inline(b"\x7fELF")})
    assert problem(reply) == (415, "unsupported_type")
    assert not jobs_of(tenant)


@pytest.fixture
def docling_worker(service):
    """For a model that labels and places its blocks."""
    reply = (
        "<doctag><page_header><loc_0><loc_0><loc_500><loc_25>Head</page_header>"
        "<text><loc_50><loc_50><loc_450><loc_100>Body</text>"
        "<picture><loc_0><loc_100><loc_10><loc_110></picture>"
        "<picture><loc_100><loc_150><loc_300><loc_400></picture>"
        "<page_footer><loc_0><loc_475><loc_500><loc_500>Foot</page_footer></doctag>"
    )
    with ScriptedServer("ibm-granite/granite-docling-258M", lambda request: reply) as server:
        worker = service.start_worker(server, model="granite-docling")
        yield
        worker.terminate()
        worker.wait()


@pytest.mark.slow
@pytest.mark.usefixtures("docling_worker")
def test_images_blocks_headers_and_footers_come_from_a_model_that_places_them(mistral):
    def read(**options):
        document = inline(text_image("Body", size=(1000, 500)))
        return mistral.ocr.process(model="granite-docling", document=document, **options).pages[0]

    page = read(include_image_base64=True, image_min_size=50, extract_header=True)

    (image,) = page.images
    assert (page.header, page.footer) == ("Head", None)
    assert page.markdown == f"Body\n\n![{image.id}]({image.id})\n\nFoot"
    assert (image.top_left_x, image.top_left_y) == (200, 150)
    assert (image.bottom_right_x, image.bottom_right_y) == (600, 400)
    jpeg = base64.b64decode(image.image_base64.removeprefix("data:image/jpeg;base64,"))
    assert Image.open(io.BytesIO(jpeg)).size == (400, 250)
    assert [block.type for block in page.blocks] == ["header", "text", "image", "image", "footer"]
    assert page.blocks[3].image_id == image.id

    assert len(read(include_image_base64=True).images) == 2
    assert len(read(include_image_base64=True, image_limit=1).images) == 1
    plain = read(extract_footer=True, include_blocks=False, table_format=None)
    assert (plain.markdown, plain.footer) == ("Head\n\nBody", "Foot")
    assert (plain.images, plain.blocks) == ([], None)
