"""The extras that are too large to install here can at least be resolved."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extras", "package"), [("vllm,mcp", "vllm=="), ("transformers", "torch==")]
)
def test_an_extra_can_be_installed_beside_pagemills_own_dependencies(extras, package):
    project = Path(__file__).parents[2] / "pyproject.toml"
    command = [sys.executable, "-m", "uv", "pip", "compile", project, "--extra", extras]

    resolved = subprocess.run(command, capture_output=True, text=True)

    assert resolved.returncode == 0, resolved.stderr
    assert package in resolved.stdout
