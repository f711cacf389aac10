"""`./run`, with a `uv` that records what it is asked to install."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[3]
INSTALLER = """#!/bin/sh
echo "$@" >> installs.txt
echo "installer chatter"
[ ! -e offline ]
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "my projèct"
    folder.mkdir()
    for name in ("run", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder)
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "python3").symlink_to(sys.executable)
    (tools / "uv").write_text(INSTALLER)
    (tools / "uv").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.defpath}")
    return folder


def run(checkout, *command, **options):
    return subprocess.run([checkout / "run", *command], capture_output=True, text=True, **options)


def installs(checkout):
    return (checkout / "installs.txt").read_text().splitlines()


def test_the_command_keeps_its_directory_arguments_input_output_and_status(checkout, tmp_path):
    code = "import os, sys; print(sys.prefix, os.getcwd(), sys.argv[1:], input()); sys.exit(3)"
    result = run(checkout, "python", "-c", code, "a b", "", cwd=tmp_path, input="typed\n")

    assert result.stdout == f"{checkout / '.venv'} {tmp_path} ['a b', ''] typed\n"
    assert result.returncode == 3
    assert result.stderr.startswith("Preparing")
    assert installs(checkout)[0].endswith("--constraint constraints.txt --editable .[dev]")


def test_two_at_once_install_once(checkout):
    both = [subprocess.Popen([checkout / "run", "python", "-c", ""]) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0]
    assert len(installs(checkout)) == 1


def test_it_installs_again_only_after_a_change_or_a_move(checkout):
    run(checkout, "true")
    assert run(checkout, "true").stderr == ""
    for name in ("pyproject.toml", "constraints.txt"):
        with (checkout / name).open("a") as file:
            file.write("# changed\n")
        run(checkout, "true")
    assert len(installs(checkout)) == 3

    moved = checkout.rename(checkout.with_name("moved"))
    run(moved, "true")
    assert len(installs(moved)) == 4
    assert str(moved) in (moved / ".venv/pyvenv.cfg").read_text()


def test_a_failed_install_runs_nothing_and_is_tried_again(checkout):
    (checkout / "offline").touch()
    failed = run(checkout, "echo", "ran")
    assert (failed.returncode, failed.stdout) == (78, "")
    assert "installer chatter" in failed.stderr
    assert "Could not prepare" in failed.stderr

    (checkout / "offline").unlink()
    assert run(checkout, "echo", "ran").stdout == "ran\n"
    assert len(installs(checkout)) == 2


def test_every_dependency_is_pinned_without_an_address():
    pins = (ROOT / "constraints.txt").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert "://" not in pins
    for line in project["dependencies"] + project["optional-dependencies"]["dev"]:
        if (wanted := Requirement(line)).name == project["name"]:
            continue
        versions = re.findall(rf"^{canonicalize_name(wanted.name)}==(\S+)", pins, re.MULTILINE)
        assert versions, f"regenerate constraints.txt for {wanted.name}: see CONTRIBUTING.md"
        assert all(version in wanted.specifier for version in versions)
