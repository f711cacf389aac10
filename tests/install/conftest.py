import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv")


def run(*command, **options):
    ran = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Both ways share it, so that the dependencies are fetched once."""
    path = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", path)
    return path


@pytest.fixture(params=["wheel", "git"])
def install(request, venv, tmp_path):
    """Installs the project in a folder of the repository."""

    def install(name, folder):
        run(*UV, "pip", "uninstall", "--python", venv, name)
        if request.param == "wheel":
            # By way of the source distribution, as a release is.
            run(*UV, "build", "--python", venv, "--out-dir", tmp_path / "dist", ROOT / folder)
            run(*UV, "pip", "install", "--python", venv, *(tmp_path / "dist").glob("*.whl"))
        elif (ROOT / ".git").exists():
            url = f"git+{ROOT.as_uri()}" + (f"#subdirectory={folder}" if folder else "")
            run(venv / "bin/pip", "install", "--quiet", "--no-compile", url, cwd=tmp_path)
        else:
            pytest.skip("this is not a git checkout")

    return install
