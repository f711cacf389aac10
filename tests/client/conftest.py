import os
import sys
from dataclasses import dataclass

import pytest

import pagemill
from pagemill.cli import main
from tests.client.relay import Relay


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """An empty working directory, and no service but the one that a test names."""
    for name in [name for name in os.environ if name.startswith("PAGEMILL_")]:
        if name != "PAGEMILL_PROGRAMS_DIR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PAGEMILL_DATA_DIR", str(tmp_path / ".data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def client(tenant, monkeypatch):
    monkeypatch.setenv("PAGEMILL_URL", tenant.url)
    monkeypatch.setenv("PAGEMILL_API_KEY", tenant.key)
    with pagemill.Client() as client:
        yield client


@pytest.fixture
def relay(service):
    with Relay(service.url) as relay:
        yield relay


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `pagemill ARGUMENTS` in this process."""

    def command(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["pagemill", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Finished(stop.value.code, *capsys.readouterr())

    return command
