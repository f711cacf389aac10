import os
import re
import sys
from pathlib import Path
from unittest import mock

import pytest
from platformdirs import user_cache_path

from pagemill_core.errors import SetupError
from pagemill_core.ledger.fleet.deployment import check_secret_key
from pagemill_core.ledger.tenants.accounts import ensure_tenant, webhook_secrets
from pagemill_core.services import connect
from pagemill_core.settings import PREFIX, Settings, load_settings
from pagemill_core.vault import Vault
from tests.operations.tools import ROOT, run

REQUIRED = {
    "PAGEMILL_DATABASE_URL": "postgresql://127.0.0.1/pagemill",
    "PAGEMILL_REDIS_URL": "redis://127.0.0.1",
    "PAGEMILL_S3_BUCKET": "pagemill",
    "PAGEMILL_SECRET_KEY": "k" * 32,
}
MANUAL = (ROOT / "docs/settings.md").read_text()
DOCUMENTED = dict(re.findall(r"^\| `(PAGEMILL_\w+)` \| ([^|]*?) ?\|", MANUAL, re.M))


def loaded(**variables):
    with mock.patch.dict(os.environ, REQUIRED | variables, clear=True):
        return load_settings(Settings)


@pytest.mark.parametrize("name", Settings.model_fields)
def test_the_manual_gives_each_setting_with_its_true_default(name):
    variable, field = PREFIX + name.upper(), Settings.model_fields[name]
    stated = DOCUMENTED[variable]
    if field.is_required():
        assert stated == "Required"
    elif name == "cache_dir":
        assert field.default == user_cache_path("pagemill")
    elif value := re.match(r"`(.+?)`", stated):
        assert getattr(loaded(**{variable: value[1]}), name) == field.default
    else:
        assert field.default in (None, "", ())


def test_the_manual_lists_exactly_the_variables_that_the_code_reads():
    sources = (
        path for folder in ("api", "cli", "client", "core", "worker") for path in python_in(folder)
    )
    quoted = {
        name for path in sources for name in re.findall(r'"(PAGEMILL_\w+)"', path.read_text())
    }
    assert set(DOCUMENTED) == quoted | {PREFIX + name.upper() for name in Settings.model_fields}


def python_in(folder):
    return (ROOT / folder).rglob("*.py")


@pytest.mark.parametrize(
    ("command", "variable", "value", "complaint"),
    [
        ("api", "PAGEMILL_SECRET_KEY", "", "PAGEMILL_SECRET_KEY is not set"),
        ("coordinator", "PAGEMILL_REDIS_URL", "http://:hunter2@host", "starts with redis://"),
        ("worker", "PAGEMILL_LEASE_SECOND", "9", "Did you mean PAGEMILL_LEASE_SECONDS?"),
        ("sidecar", "PAGEMILL_LOG_LEVEL", "loud", "PAGEMILL_LOG_LEVEL: Input should be 'debug'"),
        ("migrate", "PAGEMILL_DATABASE_URL", "postgres://a:hunter2%@127.0.0.1", "percent-encode"),
    ],
)
def test_a_wrong_or_missing_setting_stops_each_process_with_one_line(
    servers, command, variable, value, complaint
):
    result = run(sys.executable, "-m", "pagemill_cli", command, env=servers.env | {variable: value})
    assert (result.returncode, result.stdout) == (os.EX_CONFIG, "")
    (line,) = result.stderr.splitlines()
    assert complaint in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    "variable", ["PAGEMILL_DATABASE_URL", "PAGEMILL_REDIS_URL", "AWS_SECRET_ACCESS_KEY"]
)
def test_a_password_that_its_server_refuses_stops_a_process_as_it_connects(
    deploy, monkeypatch, variable
):
    environment = deploy().env
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv(variable, re.sub(r"[^:@/]+(?=@)|^\w+$", "hunter2", environment[variable]))

    with pytest.raises(SetupError, match=r"refused|cannot be written") as refusal:
        connect(Settings())

    assert "hunter2" not in refusal.value.detail


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("PAGEMILL_DATABASE_URL", "postgresql://user:hunter2/@host/name"),
        ("PAGEMILL_S3_BUCKET", "s3://hunter2"),
        ("PAGEMILL_S3_ENDPOINT_URL", "hunter2:3900"),
        ("PAGEMILL_SECRET_KEY", "hunter2"),
        ("PAGEMILL_LEASE_SECONDS", "nan"),
        ("PAGEMILL_WEBHOOK_RETRY_SECONDS", "5,hunter2"),
        ("PAGEMILL_METRICS_PORT", "70000"),
        ("PAGEMILL_MAX_DOCUMENT_BYTES", "2,5GB"),
        ("PAGEMILL_MAX_DOCUMENT_BYTES", "2 hunter2"),
        ("PAGEMILL_MAX_DOCUMENT_BYTES", "5m 30s"),
        ("PAGEMILL_RENDER_MEMORY_BYTES", "1MB"),
        ("PAGEMILL_LEASE_SECONDS", "2GB"),
        ("PAGEMILL_WEBHOOK_RETRY_SECONDS", "5,0s"),
        ("PAGEMILL_S3_ENCRYPTION", "hunter2"),
    ],
)
def test_a_complaint_names_the_setting_and_not_its_value(variable, value):
    with pytest.raises(SetupError, match=f"^{variable}: ") as refusal:
        loaded(**{variable: value})
    assert "hunter2" not in refusal.value.detail


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("log_level", "INFO", "info"),
        ("log_level", " Warn\r", "warning"),
        ("log_format", "JSON ", "json"),
        ("default_model", "\ufeffLightOnOCR-2\u00a0", "lightonocr-2"),
        ("default_model", " ", "lightonocr-2"),
        ("render_processes", " Auto ", None),
        ("render_processes", " 4\r", 4),
        ("max_document_bytes", "2GB", 2 * 10**9),
        ("max_document_bytes", "1.5 GiB", 3 * 2**29),
        ("max_document_bytes", "2_000", 2000),
        ("render_memory_bytes", "512Mi", 2**29),
        ("min_free_bytes", "5g", 5 * 10**9),
        ("lease_seconds", "2m", 120),
        ("drain_seconds", "90 s", 90),
        ("fetch_timeout_seconds", "1e3", 1000),
        ("retention_days", "7d", 7),
        ("retention_days", "12 hours", 0.5),
        ("webhook_retry_seconds", "5, 5m, 2h,", (5, 300, 7200)),
        ("s3_endpoint_url", " http://garage:3900\r", "http://garage:3900"),
        ("cache_dir", "~/cache\r", Path("/home/me/cache")),
    ],
)
def test_a_setting_as_people_type_it_means_what_it_plainly_means(name, typed, meant):
    assert getattr(loaded(HOME="/home/me", **{PREFIX + name.upper(): typed}), name) == meant


def test_a_kms_key_that_would_not_be_used_is_refused():
    with pytest.raises(SetupError, match="KMS_KEY_ID: has no effect"):
        loaded(PAGEMILL_S3_ENCRYPTION="AES256", PAGEMILL_S3_KMS_KEY_ID="alias/pagemill")


def test_the_documented_statements_admit_a_new_key_in_place_of_a_lost_one(deploy):
    database, lost, new = deploy().database, Vault("lost" * 8), Vault("anew" * 8)
    check_secret_key(database, lost)
    tenant = ensure_tenant(database, "acme")
    before = webhook_secrets(database, lost, tenant)
    with pytest.raises(SetupError):
        check_secret_key(database, new)

    section = (ROOT / "docs/operations.md").read_text().partition("## A lost secret key")[2]
    database.rows(re.search(r"```sql\n(.+?)```", section, re.S)[1])

    check_secret_key(database, new)
    assert webhook_secrets(database, new, tenant) != before
