"""No part of a query is ignored."""

import re

import pytest

from tests.support.numbered_pages import numbered_document
from tests.support.tenant import problem

PROBES = ("/healthz", "/readyz", "/metrics")


def refusal(reply):
    assert problem(reply) == (422, "invalid_option")
    return reply.json()["detail"]


def test_every_route_refuses_an_unknown_parameter_before_it_acts(tenant):
    job_id = tenant.submit(numbered_document(1), model="olmocr-2")
    paths = tenant.read("/openapi.json")["paths"]
    routes = [(method, path) for path in paths.keys() - PROBES for method in paths[path]]

    for method, path in routes:
        path = re.sub(r"\{.*?}", "1", path.replace("{job_id}", job_id))
        assert "'dry_run'" in refusal(tenant.request(method, f"{path}?dry_run=1")), path

    assert len(routes) > 30
    assert tenant.job(job_id)["status"] == "queued"


@pytest.mark.parametrize(
    ("request_line", "words"),
    [
        ("GET /v1/jobs?state=failed", "Did you mean `status`?"),
        ("GET /v1/jobs?STATUS=failed", "Did you mean `status`?"),
        ("GET /v1/jobs?batch_id=batch_1", "Did you mean `batch`?"),
        ("GET /v1/jobs?failed", "`status`, `reference`, `batch`, `warned`, `filename`, `model`"),
        ("GET /v1/usage?sinse=2026-01-01", "Did you mean `since`?"),
        ("GET /v1/files?pagesize=1", "Did you mean `page_size`?"),
        ("GET /v1/jobs?status=failed&status=queued", "status: it is given twice"),
        ("GET /v1/jobs?status=", "status: it is empty"),
        ("GET /v1/jobs?reference=", "reference: it is empty"),
        ("GET /v1/jobs?batch=", "batch: it is empty"),
        ("GET /v1/jobs?batch=%20", "batch: it is empty"),
        ("POST /v1/ocr?pages=1", "belong in the body"),
        ("POST /v1/chat/completions?stream=true", "belong in the body"),
        ("POST /v1/files?purpose=ocr", "belong in the body"),
        ("PUT /process?model=cpu", "takes no parameters"),
        ("GET /v1/jobs/job_1/markdown?pages=1", "takes no parameters"),
    ],
)
def test_the_refusal_says_what_to_write(tenant, request_line, words):
    assert words in refusal(tenant.request(*request_line.split()))


def test_a_filter_sent_as_a_body_is_not_taken_for_no_filter(tenant):
    assert "in the URL" in refusal(tenant.get("/v1/jobs", json={"status": "failed"}))


def test_what_is_harmless_still_passes(tenant):
    for path in ("/v1/jobs?cursor=", "/v1/jobs?limit=1&limit=1&", "/?from=mail"):
        assert tenant.get(path).status_code == 200, path
    for path in PROBES:
        assert tenant.get(f"{path}?_=1700000000").status_code == 200, path


def test_models_and_usage_are_paged_like_every_list(tenant):
    for model in ("cpu", "olmocr-2"):
        tenant.submit(numbered_document(1), model=model)

    for path, key in (("/v1/models", "name"), ("/v1/usage", "model")):
        first = tenant.read(path, limit=1)
        rest = tenant.read(path, cursor=first["next_cursor"])

        assert (len(first["items"]), rest["next_cursor"]) == (1, None)
        names = [item[key] for item in first["items"] + rest["items"]]
        assert names == [item[key] for item in tenant.read(path)["items"]]
