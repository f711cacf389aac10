"""The guide to the API runs as it is written, and the reference keeps up with the API."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from pagemill_api.options import BatchSubmission, JsonSubmission
from pagemill_core import errors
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
    shown = "Job Batch PageCounts Usage Page Finding Block Cell Line Word"
    fields = {field for name in shown.split() for field in schemas[name]["properties"]}
    fields |= {*JsonSubmission.model_fields, *BatchSubmission.model_fields}

    assert fields - set(re.findall(r"`(\w+)`", REFERENCE)) == set()


def test_the_docs_name_every_error_code():
    codes = {kind.code for kind in vars(errors).values() if hasattr(kind, "code")}

    # A mistake in the set-up stops a process, and reaches no client.
    assert codes - set(re.findall(r"`(\w+)`", REFERENCE + PROTOCOLS)) == {errors.SetupError.code}
