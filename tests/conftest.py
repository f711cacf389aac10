import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass

import hypothesis
import pytest

from pagemill_cli.commands import main
from tests.support import invoices
from tests.support.deployment import Deployment
from tests.support.folder import Folder
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import read_number
from tests.support.scripts import tesseract_folder
from tests.support.servers import running_servers
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The same examples in every run, and no time limit on them.
hypothesis.settings.load_profile("ci")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Postgres, Redis and S3. A test that stops one of them starts its own instead."""
    with running_servers(tmp_path_factory.mktemp("servers")) as running:
        yield running


@pytest.fixture(scope="session")
def shared_model():
    with ScriptedServer(script=read_number) as server:
        yield server


@pytest.fixture(scope="session")
def service(servers, shared_model, tmp_path_factory):
    """One running Pagemill for all the tests that neither harm it nor need other settings."""
    directory = tmp_path_factory.mktemp("service")
    with Deployment(servers, directory, webhook_retry_seconds="0.1,0.1,3600") as deployment:
        yield deployment.start(shared_model)


@pytest.fixture
def model(shared_model):
    """The model server behind `service`. Set its `script`."""
    shared_model.script = read_number
    wait_until(lambda: not shared_model.in_flight, what="an earlier test's requests to close")
    shared_model.requests.clear()
    shared_model.peak_in_flight = shared_model.disconnects = 0
    return shared_model


@pytest.fixture
def tenant(service, model):
    """A new tenant of `service`. What it leaves unfinished is cancelled."""
    log_offsets = [len(process.log) for process in service.processes]
    with service.new_tenant() as tenant:
        yield tenant
        for status in ("queued", "running"):
            for job in tenant.get("/v1/jobs", params={"status": status}).json().get("items", []):
                tenant.post(f"/v1/jobs/{job['id']}/cancel")
    for process, offset in zip(service.processes, log_offsets, strict=False):
        print(process.log[offset:])


@pytest.fixture(scope="module")
def extraction_worker(service):
    with ScriptedServer(invoices.EXTRACTOR) as server:
        worker = service.start_worker(server, model="extract")
        wait_until(lambda: any(each.model == "extract" for each in service.workers()))
        yield server
        worker.terminate()
        worker.wait()


@pytest.fixture
def extractor(extraction_worker, model):
    """The server of a worker that fills schemas for `service`. Both models know the invoice."""
    model.script = lambda request: invoices.MARKDOWN
    extraction_worker.script = lambda request: invoices.reply()
    wait_until(lambda: not extraction_worker.in_flight, what="an earlier test's requests to close")
    extraction_worker.requests.clear()
    return extraction_worker


@pytest.fixture
def deploy(servers, tmp_path):
    """Makes a Pagemill with the given settings, whose processes the test starts."""
    with ExitStack() as stack:

        def deploy(on=servers, **settings):
            deployment = stack.enter_context(Deployment(on, tmp_path, **settings))
            stack.callback(lambda: print(deployment.logs))
            return deployment

        yield deploy


@pytest.fixture
def with_tesseract(monkeypatch):
    monkeypatch.setenv("PAGEMILL_TESSERACT_DIR", tesseract_folder())


@pytest.fixture
def peer():
    with WebPeer() as peer:
        yield peer


@pytest.fixture(scope="session")
def tenants_bucket(servers):
    servers.create_bucket("tenants")
    return "tenants"


@pytest.fixture
def folder(service, tenants_bucket):
    return Folder(service, tenants_bucket)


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
