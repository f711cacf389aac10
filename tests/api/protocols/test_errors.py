"""OpenAI's clients show the member `error`, whichever check refuses the request."""

import pytest

from tests.support.tenant import problem


@pytest.mark.parametrize(
    ("method", "path", "headers"),
    [
        ("POST", "/v1/ocr?pages=1", {}),
        ("POST", "/v1/chat/completions", {"Authorization": None}),
        ("POST", "/v1/chat/completions", {"Pagemill-Stall-Timeout": "soon"}),
        ("GET", "/v1/files/file_0", {}),
        ("PUT", "/process", {}),
    ],
)
def test_a_refusal_repeats_its_code_and_detail_as_openai_would(tenant, method, path, headers):
    reply = tenant.request(method, path, headers=headers)

    assert reply.json()["error"] == {
        "message": reply.json()["detail"],
        "type": "invalid_request_error",
        "code": problem(reply)[1],
        "param": None,
    }
    assert "error" not in tenant.get("/v1/jobs/job_0").json()
