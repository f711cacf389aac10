"""What can be checked of deploy/ with no other tool than a shell."""

import os
import re
import stat
import tomllib

import pytest
import yaml

from deploy import serving
from pagemill_core.errors import SetupError
from tests.operations.tools import CHART, ROOT, output_of, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
# Records its calls, and answers as a service would that has the keys in $KEYS.
DOCKER = """#!/bin/sh
echo "$*" >>calls
case $* in
    *"port api"*) echo 127.0.0.1:8080 ;;
    *"keys list"*) echo "$KEYS" ;;
    *"keys create"*) echo pm_first ;;
esac
"""


def test_the_generated_servers_have_not_drifted_from_the_profiles():
    for path, text in serving.generated_files().items():
        assert path.read_text() == text, "run `./run python deploy/serving.py`"


def test_a_profile_that_no_image_can_serve_is_refused(tmp_path):
    (tmp_path / "profiles.toml").write_text('[profiles.instruct]\nbackend = "transformers"\n')
    with pytest.raises(SetupError, match="instruct needs the backend vllm"):
        serving.helm_servers(tmp_path / "profiles.toml")


def test_the_chart_is_for_this_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == PROJECT["project"]["version"]


def test_the_image_is_built_from_every_package_and_from_no_secret():
    rules = (ROOT / ".dockerignore").read_text()
    admitted = set(re.findall(r"^!(.+)$", rules, re.M))
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert re.search(r"^\*$", rules, re.M)
    assert {package.partition("/")[0] for package in packages} <= admitted
    assert {"pyproject.toml", "constraints.txt", PROJECT["project"]["readme"]} <= admitted
    assert not admitted & {".env", "backups"}


def test_secrets_are_generated_once_each_its_own_and_for_the_owner_alone(checkout):
    def secrets():
        names = re.compile("KEY|PASSWORD|TOKEN|SECRET")
        return {name: value for name, value in checkout.variables.items() if names.search(name)}

    checkout.configure()
    first = secrets()
    assert len(set(first.values())) == len(first) == 7
    assert all(re.fullmatch("[0-9a-f]{64}|GK[0-9a-f]{24}", value) for value in first.values())

    checkout.add_variables(PAGEMILL_RETENTION_DAYS=7)
    checkout.configure("--model", "olmocr-2").configure("--workers", "3")
    assert secrets() == first
    remembered = {"PAGEMILL_RETENTION_DAYS": "7", "PAGEMILL_DEFAULT_MODEL": "olmocr-2"}
    assert remembered.items() <= checkout.variables.items()
    assert stat.S_IMODE((checkout.path / ".env").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--model", "tesseract"], "no model tesseract"),
        (["--model"], "--model needs"),
        (["--workers", "many"], "needs a number"),
        (["--share", "a b"], "--share needs"),
        (["--join", "127.0.0.1"], "Copy the main host's .env"),
        (["--colour", "red"], "no option --colour"),
    ],
)
def test_a_mistaken_option_writes_nothing(checkout, options, complaint):
    result = run(checkout.path / "deploy/compose/configure", *options)
    assert result.returncode == 2
    assert complaint in result.stderr
    assert not list(checkout.path.glob(".env*"))


def test_up_starts_everything_and_makes_a_key_only_the_first_time(checkout, tmp_path):
    (tmp_path / "docker").write_text(DOCKER)
    (tmp_path / "docker").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    up = checkout.path / "deploy/compose/up"

    assert "Bearer pm_first" in output_of(up, env=path | {"KEYS": "[]"})
    assert "compose up --detach --wait" in (checkout.path / "calls").read_text()
    assert "pm_first" not in output_of(up, env=path | {"KEYS": '[{"id": "key_1"}]'})
