import threading

import pytest

from pagemill_worker.page_worker.worker import pages_at_once
from tests.support.deployment import Deployment
from tests.support.model_server import Hold, ScriptedServer
from tests.support.numbered_pages import numbered_document, read_number
from tests.support.servers import running_servers

pytestmark = pytest.mark.slow

SLOTS = 2
FULL = pages_at_once(SLOTS)


@pytest.fixture
def release():
    return threading.Event()


@pytest.fixture
def own(tmp_path, release):
    with (
        running_servers(tmp_path) as servers,
        Deployment(servers, tmp_path) as deployment,
        ScriptedServer(script=lambda request: Hold(release, read_number(request))) as model,
    ):
        yield deployment.start(model, concurrency=SLOTS)


def test_a_full_worker_whose_pages_end_while_redis_is_away_gets_all_its_slots_back(own, release):
    tenant = own.new_tenant()
    first = tenant.submit(numbered_document(FULL))
    tenant.wait_for_counts(first, running=FULL)
    own.servers.redis.kill()
    release.set()
    tenant.wait_for_counts(first, succeeded=FULL)
    release.clear()

    own.servers.redis.start()

    second = tenant.submit(numbered_document(FULL), cache="false")
    tenant.wait_for_counts(second, running=FULL)
    release.set()
    assert [tenant.wait(job)["status"] for job in (first, second)] == ["succeeded"] * 2


def test_a_busy_worker_goes_on_to_the_waiting_pages_while_redis_is_away(own, release):
    tenant = own.new_tenant()
    job_id = tenant.submit(numbered_document(4 * FULL))
    tenant.wait_for_counts(job_id, running=FULL)

    own.servers.redis.kill()
    release.set()

    tenant.wait_for_counts(job_id, succeeded=4 * FULL)
