"""The programs that check a deployment, and what they make of the manifests."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/pagemill"
FITTING = "worker/pagemill_worker/sidecar/fitting.py"
VLLM_TAG = "0.32.0-transformers5.19.0"
_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pagemill-tests"
_FOLDERS = (_HOME / "deployment/bin", _HOME / "debian/usr/bin", _HOME / "debian/usr/sbin")


def tool(name):
    found = shutil.which(name, path=os.pathsep.join([*map(str, _FOLDERS), os.environ["PATH"]]))
    if not found:
        pytest.fail(f"{name} is missing: run .ci/install-deployment-tools", pytrace=False)
    return found


def debian_libraries():
    return os.pathsep.join(map(str, _HOME.glob("debian/usr/lib/*-linux-gnu")))


def run(*command, **options):
    """With no variable but PATH unless given, as a developer's own would change the outcome."""
    options.setdefault("env", {"PATH": os.environ["PATH"]})
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def helm(*arguments, **values):
    values = {"image": {"repository": "registry.example/pagemill"}, **values}
    return run(tool("helm"), *arguments, CHART, "--values", "-", input=json.dumps(values))


def manifests(release="ocr", **values):
    """The chart's objects, by kind and name."""
    result = helm("template", release, **values)
    assert result.returncode == 0, result.stderr
    objects = [each for each in yaml.load_all(result.stdout, yaml.CSafeLoader) if each]
    by_name = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    assert len(by_name) == len(objects)
    return by_name


class Checkout:
    """A copy of the deployment files, in which .env may be written."""

    def __init__(self, path):
        self.path = path
        shutil.copytree(ROOT / "deploy/compose", path / "deploy/compose")
        for name in ("docker-compose.yml", "deploy/vllm.Dockerfile", FITTING):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)

    def configure(self, *options):
        output_of(self.path / "deploy/compose/configure", *options)
        return self

    @property
    def variables(self):
        return dict(re.findall(r"^(\w+)=(.*)$", (self.path / ".env").read_text(), re.M))

    def add_variables(self, **variables):
        with (self.path / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in variables.items())

    def services(self, *options, **variables):
        command = (tool("docker-compose"), *options, "config", "--format", "json")
        environment = {"PATH": os.environ["PATH"], **variables}
        return json.loads(output_of(*command, cwd=self.path, env=environment))["services"]
