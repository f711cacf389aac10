import asyncio
import os
from contextlib import ExitStack

import pytest

import pagemill
from tests.client.driven import Driven
from tests.support.relay import Relay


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


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    """Makes a Client in one run of the test, and an AsyncClient in the other."""
    with asyncio.Runner() as runner, ExitStack() as stack:

        def connect(*arguments, **keywords):
            if request.param == "blocking":
                client = pagemill.Client(*arguments, **keywords)
            else:
                client = Driven(pagemill.AsyncClient(*arguments, **keywords), runner)
            stack.callback(client.close)
            return client

        yield connect


@pytest.fixture
def either_client(connect, tenant):
    return connect(tenant.url, tenant.key)
