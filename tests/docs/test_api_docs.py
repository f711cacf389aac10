"""The guide to the API runs as it is written, and the reference keeps up with the API."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from pagemill_api.options import BatchSubmission, JsonSubmission
from pagemill_core import errors
from pagemill_core.field_schemas import validator
from tests.support import invoices
from tests.support.documents import text_pdf

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = (DOCS / "api-reference.md").read_text()
PROTOCOLS = (DOCS / "protocols.md").read_text()


@pytest.fixture
def openapi(tenant):
    return tenant.get("/openapi.json").json()


def without_names(route: str) -> str:
    return re.sub(r"{\w+}", "{}", route)


def test_the_guides_commands_work_one_after_the_other(tenant, model, tmp_path):
    model.script = lambda request: "Quarterly report"
    (tmp_path / "report.pdf").write_bytes(text_pdf(["Quarterly report"]))
    samples = re.findall(r"^```sh\n(.*?)^```", (DOCS / "api.md").read_text(), re.M | re.S)
    environment = os.environ | {"PAGEMILL_URL": tenant.url, "PAGEMILL_API_KEY": tenant.key}

    printed = subprocess.check_output(
        ["sh", "-ec", "".join(samples)], cwd=tmp_path, env=environment, text=True
    )

    assert printed.startswith("<!-- page 1 -->\n\nQuarterly report")
    assert "event: job.succeeded" in printed
    assert '"source":"text_layer"' in printed
    assert '"status":"succeeded","revision":2' in printed


def test_the_docs_list_exactly_the_routes(openapi):
    served = {
        without_names(f"{method.upper()} {path}")
        for path, methods in openapi["paths"].items()
        for method in methods
    }
    listed = re.findall(r"`((?:GET|POST|PUT|DELETE) /[^`]+)`", REFERENCE + PROTOCOLS)

    assert set(map(without_names, listed)) == served


def test_the_reference_names_every_field_and_option(openapi):
    schemas = openapi["components"]["schemas"]
    shown = "Job Batch PageCounts Usage Page Finding Block Cell Line Word Extraction FieldValue"
    fields = {field for name in shown.split() for field in schemas[name]["properties"]}
    options = JsonSubmission.model_fields | BatchSubmission.model_fields
    fields |= {field.alias or name for name, field in options.items()}

    assert fields - set(re.findall(r"`(\w+)`", REFERENCE)) == set()


def test_the_docs_name_every_error_code():
    codes = {kind.code for kind in vars(errors).values() if hasattr(kind, "code")}

    # A mistake in the set-up stops a process, and reaches no client.
    assert codes - set(re.findall(r"`(\w+)`", REFERENCE + PROTOCOLS)) == {errors.SetupError.code}


def test_a_generated_client_gets_the_upload_the_codes_and_the_webhook_right(openapi, tenant, peer):
    def fits(name, value):
        schema = {"$ref": f"#/components/schemas/{name}", "components": openapi["components"]}
        return validator(schema).is_valid(value)

    bodies = openapi["paths"]["/v1/jobs/upload"]["post"]["requestBody"]["content"]
    assert list(bodies) == ["multipart/form-data"]
    assert bodies["multipart/form-data"]["schema"]["properties"]["file"]["format"] == "binary"

    form = {"files": {"file": ("a.pdf", b"%PDF-")}, "data": {"webhook_url": peer.url}}
    assert tenant.post("/v1/jobs/upload", **form).status_code == 202
    (call,) = peer.wait_for_calls(1)
    payload = json.loads(call.body)
    assert payload["data"]["error"]["code"] == "corrupt_document"
    assert fits("JobWebhook", payload)
    assert not fits("BatchWebhook", payload)

    refusal = tenant.get("/v1/jobs/job_0").json()
    assert fits("Problem", refusal)
    assert not fits("Problem", refusal | {"code": "corrupt_document"})


def test_the_sample_of_the_guide_to_fields_runs(tenant, extractor, monkeypatch, tmp_path, capsys):
    (sample,) = re.findall(r"^```python\n(.*?)^```", (DOCS / "fields.md").read_text(), re.S | re.M)
    (tmp_path / "invoice.pdf").write_bytes(invoices.PDF)
    extractor.script = lambda request: invoices.reply(order="PO-1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAGEMILL_URL", tenant.url)
    monkeypatch.setenv("PAGEMILL_API_KEY", tenant.key)

    exec(sample, {"__name__": "sample"})

    assert capsys.readouterr().out.startswith("1290.5 1\nHave a person check /order ")
