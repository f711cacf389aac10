import json
import re
import socket

import pytest

from pagemill_cli.doctor import node
from pagemill_core.ledger.fleet import registry
from tests.support.deployment import create_database
from tests.support.numbered_pages import numbered_document
from tests.support.waiting import wait_until


@pytest.fixture
def examine(pagemill, monkeypatch):
    monkeypatch.setattr(node, "has_cjk_font", lambda: True)

    def examine(environment, *arguments):
        result = pagemill(environment, "doctor", "--json", *arguments)
        findings = {finding["check"]: finding for finding in json.loads(result.stdout)}
        assert result.exit_code == bool(having("failed", findings))
        return findings

    return examine


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture
def healthy(service):
    wait_until(lambda: service.database.one("SELECT swept_at FROM deployment").swept_at)
    service.wait_for_workers(1)
    return service


def having(status, findings):
    return {check for check, finding in findings.items() if finding["status"] == status}


def test_a_healthy_service_passes_and_is_left_as_it_was(healthy, model, pagemill):
    result = pagemill(healthy.env, "doctor", "--server", model.url)
    assert result.exit_code == 0, result.stdout
    for check in ("database", "schema", "secret key", "coordinator", "broker", "bucket", "server"):
        assert re.search(rf"^ok +{check} ", result.stdout, re.M)
    assert re.search(r"^(ok|warning) +fonts ", result.stdout, re.M)
    assert not healthy.storage.list("doctor")


@pytest.mark.parametrize(
    ("variable", "pattern", "replacement", "check", "remedy"),
    [
        ("PAGEMILL_DATABASE_URL", r":\w+@", ":hunter2@", "database", "user and password"),
        ("PAGEMILL_DATABASE_URL", r"/\w+$", "/absent", "database", "Create it"),
        ("PAGEMILL_DATABASE_URL", r":\d+/", ":{port}/", "database", "Start Postgres"),
        ("PAGEMILL_DATABASE_URL", r":\w+@", ":hunter2%zz@", "database", "percent-encode"),
        ("PAGEMILL_SECRET_KEY", r".+", "hunter2" * 5, "secret key", "the same PAGEMILL_SECRET_KEY"),
        ("PAGEMILL_SECRET_KEY", r".+", "hunter2", "settings", "environment"),
        ("PAGEMILL_REDIS_URL", r":\w+@", ":hunter2@", "broker", "password"),
        ("PAGEMILL_REDIS_URL", r":\d+/", ":{port}/", "broker", "Start Redis"),
        ("PAGEMILL_REDIS_URL", r"$", "?colour=red", "broker", "parameters"),
        ("PAGEMILL_S3_BUCKET", r".+", "absent", "bucket", "Create the bucket"),
        ("AWS_DEFAULT_REGION", r".+", "no region!", "bucket", "AWS_"),
        ("AWS_SECRET_ACCESS_KEY", r".+", "hunter2", "bucket", "AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_each_fault_fails_its_own_check_with_a_remedy_and_no_secret(
    healthy, examine, closed_port, variable, pattern, replacement, check, remedy
):
    wrong = re.sub(pattern, replacement.format(port=closed_port), healthy.env[variable])
    findings = examine(healthy.env | {variable: wrong})
    assert having("failed", findings) == {check}
    assert remedy in findings[check]["remedy"]
    assert "hunter2" not in str(findings)


def test_a_database_without_the_schema_is_told_to_migrate(servers, examine):
    findings = examine(servers.env | {"PAGEMILL_DATABASE_URL": create_database(servers)})
    assert findings["schema"]["remedy"] == "Run `pagemill migrate`."
    assert having("ok", findings) == {
        "settings",
        "database",
        "broker",
        "bucket",
        "versioning",
        "disk",
        "fonts",
    }


def test_missing_processes_are_named_and_the_secret_key_is_not_fixed(deploy, examine):
    site = deploy()
    report = registry.WorkerReport("wkr_1", "gpu-a", "cpu", "gpu-a:8000", "waiting", 2, 0, 0)
    registry.report_worker(site.database, report)
    site.database.rows("UPDATE workers SET last_seen_at = now() + interval '1 hour'")

    findings = examine(site.env)
    assert having("failed", findings) == {"coordinator", "sidecars"}
    assert "gpu-a:8000" in findings["sidecars"]["detail"]
    assert site.database.one("SELECT secret_key_digest FROM deployment") == (None,)


def test_pages_without_a_worker_are_a_warning(healthy, tenant, examine):
    tenant.wait_for_counts(tenant.submit(numbered_document(2), model="olmocr-2"), pending=2)
    findings = examine(healthy.env)
    assert findings["workers"]["status"] == "warning"
    assert "2 for olmocr-2" in findings["workers"]["detail"]


def test_a_model_server_that_is_down_or_serves_another_model_fails(
    healthy, model, examine, closed_port
):
    down = examine(healthy.env, "--server", f"http://127.0.0.1:{closed_port}")["server"]
    assert "pagemill sidecar" in down["remedy"]
    other = examine(healthy.env, "--server", model.url, "--model", "olmocr-2")["server"]
    assert other["status"] == "failed"
    assert "olmocr-2 needs" in other["detail"]


def test_a_missing_font_is_a_warning_that_names_the_package(monkeypatch):
    monkeypatch.setattr(node, "has_cjk_font", lambda: False)
    finding = node.check_fonts()
    assert finding.status == "warning"
    assert "fonts-noto-cjk" in finding.remedy
