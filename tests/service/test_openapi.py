"""Schemathesis against the API's own OpenAPI document.

Only the API runs. Without a coordinator, no generated URL is ever fetched or sent a webhook.
"""

import os
import subprocess
import sys

import pytest

from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import numbered_document

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_no_request_gets_a_5xx_or_a_reply_outside_the_schema(deploy, peer, tmp_path):
    service = deploy()
    with ScriptedServer() as gpu:
        tenant = service.start(gpu).new_tenant()
        peer.routes["/a"] = numbered_document(1)
        job = tenant.convert(numbered_document(1), webhook_url=peer.url)["id"]
        batch = tenant.post("/v1/batches?wait=100", json={"urls": [f"{peer.url}/a"]}).json()["id"]
        assert tenant.get(f"/v1/jobs/{job}/pages/1/image").ok
        service.coordinator.kill()
        service.worker.kill()

    def fuzz(parameters, *selection):
        config = tmp_path / "schemathesis.toml"
        config.write_text(
            "[parameters]\n" + "".join(f"{k} = {v!r}\n" for k, v in parameters.items())
        )
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "--config-file", config, "--no-color"),
            *("run", f"{service.url}/openapi.json", "-H", f"Authorization: Bearer {tenant.key}"),
            *("-H", "Pagemill-Stall-Timeout: 0"),
            *("--checks", ",".join(CHECKS), "--phases", "examples,coverage,fuzzing"),
            *("--max-examples", "25", "--seed", "1", "--suppress-health-check", "all"),
            *("--request-timeout", "120", "--generation-database", "none", *selection),
        ]
        run = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr

    real = {"wait": 0, "job_id": job, "batch_id": batch}
    fuzz(real, "--include-method", "GET")
    fuzz({"wait": 0}, "--exclude-path-regex", "/events$")
    fuzz(real, "--include-path-regex", "_id}", "--exclude-method", "GET")
    assert "Traceback" not in service.api.log
