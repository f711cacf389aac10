"""The option `schema`, from the submission to every way out."""

import json
import threading
from datetime import date

import pytest
from mistralai.client import Mistral
from mistralai.extra import response_format_from_pydantic_model
from pydantic import BaseModel

import pagemill
from pagemill_core.ledger.tenants.usage import usage_by_model
from tests.support import invoices
from tests.support.documents import scanned
from tests.support.model_server import Hold, HttpError, in_turn
from tests.support.tenant import problem
from tests.support.waiting import wait_until

SCHEMA = json.dumps(invoices.SCHEMA)


class Invoice(BaseModel):
    vendor: str
    date: date
    total: float
    order: str | None = None


def fields_of(tenant, job):
    return tenant.read(f"/v1/jobs/{job['id']}/fields")


def test_with_no_model_that_can_extract_the_refusal_says_how_to_start_one(tenant):
    reply = tenant.upload(invoices.PDF, schema=SCHEMA)
    assert problem(reply) == (422, "invalid_option")
    assert "pagemill worker --model extract" in reply.text

    job_id = tenant.submit(invoices.PDF, schema=SCHEMA, extraction_model="instruct")
    reason = wait_until(
        lambda: (job := tenant.job(job_id))["page_counts"]["succeeded"] and job["waiting_for"]
    )
    assert reason == {"code": "no_worker", "detail": "No worker serves the model instruct."}
    models = {each["name"]: each for each in tenant.read("/v1/models")["items"]}
    assert models["instruct"]["waiting_pages"] == 1
    assert problem(tenant.get(f"/v1/jobs/{job_id}/fields")) == (409, "not_ready")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"schema": "{"}, "schema: "),
        ({"schema": '{"total": "number"}'}, "names no field"),
        ({"schema": SCHEMA, "extraction_model": "cpu"}, "cpu cannot fill a schema"),
        ({"extraction_model": "extract"}, "no effect without a `schema`"),
        ({"model": "extract"}, "extract cannot read pages"),
    ],
)
def test_options_that_cannot_work_are_refused(tenant, options, cause):
    reply = tenant.upload(invoices.PDF, **options)

    assert (problem(reply), cause in reply.json()["detail"]) == ((422, "invalid_option"), True)


@pytest.mark.parametrize("document", [invoices.PDF, scanned(invoices.PDF)], ids=["pdf", "scan"])
def test_each_value_comes_with_its_page_and_box(tenant, extractor, document):
    job = tenant.convert(document, schema=SCHEMA)

    assert job["extraction"] == {
        "model": "extract",
        "status": "succeeded",
        "error": None,
        "attempts": 1,
        "warned": 0,
    }
    found = fields_of(tenant, job)
    assert (found["data"], found["findings"]) == (invoices.DATA, [])
    vendor, day, total, order = found["fields"]
    assert order == {"pointer": "/order", "value": None, "grounded": None, "sources": []}
    for field, line, text in (
        (vendor, 0, invoices.LINES[0]),
        (day, 2, "14 March 2026"),
        (total, 5, "1,290.50"),
    ):
        (source,) = field["sources"]
        assert (field["grounded"], source["page"], source["text"]) == (True, 1, text)
        assert source["bbox"][1] < invoices.height_of(invoices.LINES[line]) < source["bbox"][3]
        assert source["bbox"][3] - source["bbox"][1] < 0.04


def test_an_invented_value_is_marked_and_its_job_stands_out(tenant, extractor, peer):
    extractor.script = in_turn(invoices.reply(order="PO-7781"))

    job = tenant.convert(invoices.PDF, schema=SCHEMA, webhook_url=peer.url)

    found = fields_of(tenant, job)
    assert found["fields"][-1]["grounded"] is False
    assert [(x["code"], x["pointer"]) for x in found["findings"]] == [("ungrounded", "/order")]
    assert [each["id"] for each in tenant.read("/v1/jobs", warned="true")["items"]] == [job["id"]]
    assert peer.wait_for_calls(1)[0].event["data"]["extraction"]["warned"] == 1


def test_an_office_file_has_sources_without_boxes(tenant, extractor):
    job = tenant.convert(invoices.MARKDOWN.encode(), name="invoice.txt", schema=SCHEMA)

    total = fields_of(tenant, job)["fields"][2]
    assert total["sources"] == [{"page": 1, "bbox": None, "text": "1,290.50"}]


def test_tokens_count_for_the_job_and_for_the_model_that_spent_them(tenant, service, extractor):
    extractor.script = in_turn(HttpError(500), invoices.reply())

    job = tenant.convert(invoices.PDF, schema=SCHEMA)

    own = usage_by_model(
        service.database, tenant_id=tenant.id, since=None, until=None, by=["method"]
    )
    extraction, reading = own
    assert (job["status"], job["extraction"]["attempts"]) == ("succeeded", 2)
    assert (extraction.model, extraction.method, reading.method) == (
        "extract",
        "extraction",
        "model",
    )
    assert reading.completion_tokens == tenant.page(job["id"], 1)["usage"]["completion_tokens"]
    assert (
        0
        < extraction.completion_tokens
        == job["usage"]["completion_tokens"] - reading.completion_tokens
    )


def test_a_failed_extraction_fails_the_job_and_a_retry_reads_no_page_again(
    tenant, model, extractor
):
    extractor.script = in_turn("I cannot help with that.")
    job = tenant.convert(invoices.PDF, schema=SCHEMA)
    assert (job["status"], job["error"]["code"]) == ("failed", "extraction_failed")
    assert "1,290.50" in tenant.markdown(job["id"])
    assert problem(tenant.get(f"/v1/jobs/{job['id']}/fields")) == (409, "no_result")

    extractor.script = in_turn(invoices.reply())
    job = tenant.post(f"/v1/jobs/{job['id']}/retry?wait=100").json()

    assert (job["status"], fields_of(tenant, job)["data"]) == ("succeeded", invoices.DATA)
    assert len(model.requests) == 1


def test_a_page_that_is_read_again_gives_new_fields(tenant, extractor):
    job = tenant.convert(invoices.PDF, schema=SCHEMA)
    extractor.script = in_turn(invoices.reply(total=40.5))

    tenant.post(f"/v1/jobs/{job['id']}/retry?wait=100", json={"pages": "1"})

    assert fields_of(tenant, job)["data"]["total"] == 40.5


@pytest.mark.parametrize("is_retry", [False, True])
def test_cancelling_stops_the_request_and_a_retry_goes_on(tenant, extractor, is_retry):
    job_id = tenant.convert(invoices.PDF, schema=SCHEMA)["id"] if is_retry else None
    extractor.script = in_turn(Hold(threading.Event()), invoices.reply())
    if is_retry:
        tenant.post(f"/v1/jobs/{job_id}/retry", json={"pages": "1"})
    job_id = job_id or tenant.submit(invoices.PDF, schema=SCHEMA)
    wait_until(lambda: extractor.in_flight)
    assert tenant.job(job_id)["extraction"]["status"] == "running"

    tenant.post(f"/v1/jobs/{job_id}/cancel")

    job = tenant.wait(job_id)
    assert (job["status"], job["extraction"]["status"]) == ("cancelled", "cancelled")
    wait_until(lambda: not extractor.in_flight)
    job = tenant.post(f"/v1/jobs/{job_id}/retry?wait=100").json()
    assert (job["status"], fields_of(tenant, job)["data"]) == ("succeeded", invoices.DATA)


def test_a_claim_whose_lease_ran_out_is_taken_over(tenant, service, extractor):
    extractor.script = in_turn(Hold(threading.Event()), invoices.reply())
    job_id = tenant.submit(invoices.PDF, schema=SCHEMA)
    wait_until(lambda: extractor.in_flight)

    service.database.rows(
        "UPDATE jobs SET lease_expires_at = NULL WHERE public_id = :id", id=job_id
    )

    assert fields_of(tenant, tenant.wait(job_id))["data"] == invoices.DATA
    wait_until(lambda: not extractor.in_flight)


def test_fields_that_storage_lost_are_made_again(tenant, service, extractor):
    job = tenant.convert(invoices.PDF, schema=SCHEMA)
    service.storage.delete([key for key in service.objects(job["id"]) if "fields" in key])

    reply = wait_until(lambda: (r := tenant.get(f"/v1/jobs/{job['id']}/fields")).ok and r)

    assert reply.json()["data"] == invoices.DATA
    assert tenant.wait(job["id"])["status"] == "succeeded"


def test_a_batch_gives_one_file_with_a_line_for_every_job(tenant, extractor, folder):
    folder.grant(tenant, write=True)
    folder.put("in/a.pdf", invoices.PDF)
    folder.put("in/b.pdf", b"%PDF-1.7 broken")
    places = {"prefix": f"{folder.url}in/", "output": f"{folder.url}out/"}

    def run(**schema):
        return tenant.post("/v1/batches?wait=100", json=places | schema).json()

    run()
    batch = run(schema=invoices.SCHEMA)

    served = tenant.get(f"/v1/batches/{batch['id']}/fields").content
    broken, whole = map(json.loads, served.splitlines())
    assert (whole["filename"], whole["data"]) == ("a.pdf", invoices.DATA)
    assert (broken["data"], broken["error"]["code"]) == (None, "corrupt_document")
    assert folder.get(f"out/{batch['id']}.fields.jsonl") == served
    assert json.loads(folder.get("out/a.pdf.fields.json"))["data"] == invoices.DATA
    assert run(schema=invoices.SCHEMA)["skipped"] == 1


def test_the_client_takes_a_pydantic_class(tenant, extractor):
    with pagemill.Client(tenant.url, tenant.key) as client:
        document = client.convert(invoices.PDF, schema=Invoice)
        assert document.fields.data == Invoice(**invoices.DATA)
        assert document.fields["/total"].sources[0].text == "1,290.50"

        extractor.script = in_turn(invoices.reply(total=None))
        with pytest.raises(pagemill.InvalidFields, match="total: ") as raised:
            client.convert(job_id=document.job.id, schema=Invoice)
    assert [each.code for each in raised.value.fields.findings] == ["missing"]


def test_mistrals_sdk_gets_its_document_annotation(tenant, extractor, monkeypatch):
    monkeypatch.setenv("MISTRAL_SDK_TELEMETRY", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mistral(api_key=tenant.key, server_url=tenant.url) as mistral:
        file = mistral.files.upload(
            file={"file_name": "a.pdf", "content": invoices.PDF}, purpose="ocr"
        )
        reply = mistral.ocr.process(
            model="mistral-ocr-latest",
            document={"type": "file", "file_id": file.id},
            document_annotation_format=response_format_from_pydantic_model(Invoice),
            document_annotation_prompt="The vendor is who sends it.",
        )

    assert json.loads(reply.document_annotation) == invoices.DATA
    assert "who sends it" in extractor.requests[0].body["messages"][0]["content"]


def test_convert_prints_json_lines_or_writes_files(
    tenant, extractor, command, tmp_path, monkeypatch
):
    monkeypatch.setenv("PAGEMILL_URL", tenant.url)
    monkeypatch.setenv("PAGEMILL_API_KEY", tenant.key)
    monkeypatch.chdir(tmp_path)
    extractor.script = in_turn(invoices.reply(order="PO-7781"))
    (tmp_path / "schema.json").write_text(SCHEMA, encoding="utf-16")
    for name in ("a.pdf", "b.pdf"):
        (tmp_path / name).write_bytes(invoices.PDF)

    printed = command("convert", "a.pdf", "b.pdf", "--schema", "schema.json")
    saved = command("convert", "a.pdf", "--schema", SCHEMA, "-o", "out")

    assert [json.loads(line)["filename"] for line in printed.out.splitlines()] == ["a.pdf", "b.pdf"]
    assert "a.pdf: field /order: ungrounded" in printed.err
    assert (printed.status, saved.status) == (0, 0)
    assert sorted(x.name for x in (tmp_path / "out").glob("a*")) == [
        "a.pdf.fields.json",
        "a.pdf.md",
    ]
