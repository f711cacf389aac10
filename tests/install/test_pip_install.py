"""Installed away from the checkout, on a machine without libGL."""

import os
import subprocess

import pytest

from tests.install.conftest import ROOT, run

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

DESKTOP_LIBRARIES = ("libGL.so.1", "libglib-2.0.so.0", "libX11.so.6", "libxcb.so.1")


def test_convert_works_after_pip_install(install, venv, tmp_path):
    install("pagemill", "")
    broken = tmp_path / "broken"
    # The loader stops at the first file of the name that it wants, even if that is no library.
    broken.mkdir()
    for library in DESKTOP_LIBRARIES:
        (broken / library).write_bytes(b"broken")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name == "PAGEMILL_PROGRAMS_DIR" or not name.startswith(("PAGEMILL_", "PYTHON", "AWS_"))
    } | {"LD_LIBRARY_PATH": str(broken), "PAGEMILL_DATA_DIR": str(tmp_path / "data")}
    load = [venv / "bin/python", "-c", "import ctypes; ctypes.CDLL('libGL.so.1')"]
    assert str(broken) in subprocess.run(load, env=environment, capture_output=True).stderr.decode()

    markdown = run(
        *(venv / "bin/pagemill", "convert", ROOT / "examples/report.pdf", "--pages", "1"),
        cwd=tmp_path,
        env=environment,
    )

    assert markdown.startswith("<!-- page 1 -->")
    assert "Restoring the Old Paper Mill" in markdown
    assert "The mill stood idle for sixty years." in markdown
    libraries = [path for path in venv.rglob("*.so*") if path.is_file()]
    assert libraries
    assert [path for path in libraries if b"\0libGL.so.1\0" in path.read_bytes()] == []

    # An application may bring the SDK too, which writes over the same files.
    install("pagemill-client", "client")
    assert "pagemill 0." in run(venv / "bin/pagemill", "--version", cwd=tmp_path)
