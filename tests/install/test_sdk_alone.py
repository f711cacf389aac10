"""The SDK, installed without the server."""

import tomllib

import pytest

from tests.install.conftest import ROOT, run
from tests.support.numbered_pages import expected_markdown, numbered_document

PROGRAM = """
import asyncio, sys
sys.modules["fcntl"] = None  # As on Windows.
import pagemill, pagemill.testing

async def convert():
    async with pagemill.AsyncClient() as client:
        return await client.convert("scan.tif")

print(pagemill.Client().convert("scan.tif"), asyncio.run(convert()), sep="", end="")
try:
    pagemill.Client.local().__enter__()
except pagemill.Error as error:
    print(error)
"""


def test_the_full_install_includes_all_that_the_sdk_declares():
    sdk, full = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT / "client", ROOT)
    )

    assert set(sdk["dependencies"]) <= set(full["dependencies"])
    for field in ("version", "license", "requires-python"):
        assert sdk[field] == full[field]
    assert (ROOT / "client/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_it_is_small_and_converts_from_blocking_and_from_async_code(
    install, venv, tenant, tmp_path
):
    install("pagemill-client", "client")
    (tmp_path / "scan.tif").write_bytes(numbered_document(2))
    environment = {"PAGEMILL_URL": tenant.url, "PAGEMILL_API_KEY": tenant.key}

    printed = run(venv / "bin/python", "-c", PROGRAM, cwd=tmp_path, env=environment)

    assert printed.startswith(2 * expected_markdown([1, 2]))
    assert "only pagemill-client is installed" in printed
    (packages,) = venv.glob("lib/*/site-packages")
    assert (packages / "pagemill/py.typed").exists()
    installers = ("pip", "setuptools", "pkg_resources")
    own = [path for path in packages.iterdir() if not path.name.startswith(installers)]
    run(venv / "bin/python", "-m", "compileall", "-q", *own)
    kilobytes = int(run("du", "-skc", *own).split()[-2])
    print(f"{kilobytes} KiB")
    assert kilobytes * 1024 < 30_000_000
