import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mistralai.client import Mistral
from openai import OpenAI

from tests.support.model_server import Hold
from tests.support.numbered_pages import read_number


@pytest.fixture(autouse=True)
def _sdks_stay_on_this_machine(monkeypatch):
    monkeypatch.setenv("MISTRAL_SDK_TELEMETRY", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def mistral(tenant):
    with Mistral(api_key=tenant.key, server_url=tenant.url) as client:
        yield client


@pytest.fixture
def openai(tenant):
    with OpenAI(api_key=tenant.key, base_url=f"{tenant.url}/v1") as client:
        yield client


@pytest.fixture
def stranger(service):
    with service.new_tenant() as other:
        yield other


@pytest.fixture
def release(model):
    """The model answers only once this is set."""
    event = threading.Event()
    model.script = lambda request: Hold(event, read_number(request))
    yield event
    event.set()


@pytest.fixture
def meanwhile():
    """Runs a call on another thread, and returns its future."""
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)
