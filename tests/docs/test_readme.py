"""The README's commands and samples, run as they are written."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from pagemill.discovery import find_running_stack
from tests.support.servers import programs
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
SAMPLES = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
TITLE = "Restoring the Old Paper Mill"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_readmes_samples_work_one_after_the_other(tmp_path):
    for name in ("run", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PAGEMILL_", "XDG_"))}
    environment |= {"HOME": str(tmp_path), "PAGEMILL_PROGRAMS_DIR": str(programs().parents[1])}

    def run(*command, directory=tmp_path, **more):
        done = subprocess.run(
            command, cwd=directory, env=environment | more, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    convert, up, http, python, tests = (code for _, code in SAMPLES)

    markdown = run("sh", "-ec", convert)
    assert f"# {TITLE}" in markdown
    assert "<!-- page 3 -->" in markdown
    # CI runs this one in full; here it would run itself.
    assert "tests collected" in run("sh", "-ec", tests, directory=ROOT, PYTEST_ADDOPTS="--co -q")

    on_a_free_port = f"exec {up.strip()} --port 0"
    with subprocess.Popen(["sh", "-c", on_a_free_port], cwd=tmp_path, env=environment) as service:
        try:
            wait_until(lambda: find_running_stack(tmp_path / ".local/share/pagemill"), timeout=150)
            assert run("sh", "-ec", http).strip() == markdown.strip()
            assert run("./run", "python", "-c", python).strip() == markdown.strip()
        finally:
            service.terminate()
    assert service.returncode == 0
