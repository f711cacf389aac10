import pytest

from tests.support.deployment import Deployment
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import read_number

SHORT_LEASE = 3


@pytest.fixture(scope="module")
def _bare(servers, tmp_path_factory):
    with Deployment(
        servers, tmp_path_factory.mktemp("faults"), lease_seconds=SHORT_LEASE
    ) as deployment:
        yield deployment.start()


@pytest.fixture
def fleet(_bare):
    """The API and a coordinator with a short lease. The test brings the workers."""
    standing = len(_bare.processes)
    yield _bare
    print(_bare.logs)
    while len(_bare.processes) > standing:
        _bare.processes.pop().kill()
    _bare.database.rows("DELETE FROM jobs")
    for table in ("workers", "servers", "recent_readings"):
        _bare.database.rows(f"DELETE FROM {table}")


@pytest.fixture
def gpu():
    with ScriptedServer(script=read_number) as server:
        yield server


@pytest.fixture
def other_gpu():
    with ScriptedServer(script=read_number) as server:
        yield server
