"""What can be checked of deploy/ with no other tool than a shell."""

import re
import stat
import tomllib

import pytest
import yaml

from deploy import serving
from pagemill_core.errors import SetupError
from pagemill_worker.profiles.profile import LEAST_DRIVER, TRANSFORMERS_VERSION, VLLM_VERSION
from tests.operations.tools import CHART, ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_the_generated_servers_have_not_drifted_from_the_profiles():
    for path, text in serving.generated_files().items():
        assert path.read_text() == text, "run `./run python deploy/serving.py`"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('backend = "transformers"', "the backend vllm"),
        ('vllm_version = "0.20.1"', "a vllm_version"),
    ],
)
def test_a_profile_that_no_image_can_serve_is_refused(tmp_path, line, complaint):
    (tmp_path / "profiles.toml").write_text(f"[profiles.instruct]\n{line}")
    with pytest.raises(SetupError, match=f"instruct needs {complaint}"):
        serving.helm_servers(tmp_path / "profiles.toml")


def test_a_profile_s_own_version_of_vllm_gets_the_stock_image(tmp_path):
    (tmp_path / "profiles.toml").write_text('[profiles.instruct]\nvllm_version = "0.33.0"')
    servers = serving.helm_servers(tmp_path / "profiles.toml")
    assert servers["instruct"]["image"] == "vllm/vllm-openai:v0.33.0"


def test_the_extra_the_image_and_the_manual_name_one_pair_and_one_driver():
    pair = [f"vllm=={VLLM_VERSION}", f"transformers=={TRANSFORMERS_VERSION}"]
    assert PROJECT["project"]["optional-dependencies"]["vllm"] == pair
    dockerfile = (ROOT / "deploy/vllm.Dockerfile").read_text()
    assert f"FROM vllm/vllm-openai:v{VLLM_VERSION}$" in dockerfile
    assert f" {pair[1]} " in dockerfile
    assert f"USER {serving.VLLM_USER}\n" in dockerfile
    assert f"-vllm:{serving.VLLM_TAG} " in (ROOT / "docs/kubernetes.md").read_text()
    assert f"LEAST_DRIVER={LEAST_DRIVER}\n" in (ROOT / "deploy/compose/up").read_text()
    assert f"driver {LEAST_DRIVER} or newer" in (ROOT / "docs/deployment.md").read_text()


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
    ("start", "line"),
    [
        ("", "{} = {}\n"),
        ("", "export {}={}\n"),
        ("", "  {}: '{}' # kept\n"),
        ("\ufeff", '{}="{}"\r\n'),
        ("", "{}={}\r"),
    ],
)
def test_secrets_stay_as_they_are_however_an_editor_left_them(checkout, start, line):
    first = checkout.configure().variables
    saved = checkout.path / ".env"
    saved.write_bytes((start + "".join(line.format(*pair) for pair in first.items())).encode())

    checkout.configure("--model", "LightOnOCR-2")

    text = saved.read_bytes().decode("ascii")
    secrets = r"\b(?:GK\w{24}|\w{64})\b"
    assert re.findall(secrets, text) == re.findall(secrets, " ".join(first.values()))
    assert text.count("BACKUP_USER") == 1
    assert "\r" not in text
    assert checkout.variables["PAGEMILL_DEFAULT_MODEL"] == "lightonocr-2"


def test_a_secret_left_empty_is_generated_and_a_file_in_utf_16_is_left_alone(checkout):
    saved = checkout.path / ".env"
    saved.write_text('export REDIS_PASSWORD = ""  # to do\n')
    assert len(checkout.configure().variables["REDIS_PASSWORD"]) == 64

    saved.write_bytes(wide := saved.read_text().encode("utf-16"))
    assert "Save it as UTF-8" in run(checkout.path / "deploy/compose/configure").stderr
    assert saved.read_bytes() == wide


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
