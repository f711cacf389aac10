import threading

import pytest

from pagemill_worker.page_worker.worker import pages_at_once
from tests.support.deployment import Deployment
from tests.support.model_server import Hold, ScriptedServer
from tests.support.numbered_pages import numbered_document, read_number
from tests.support.servers import running_servers

SLOTS = 2


@pytest.mark.slow
def test_a_full_worker_whose_pages_end_while_redis_is_away_gets_all_its_slots_back(tmp_path):
    full = pages_at_once(SLOTS)
    release = threading.Event()
    with (
        running_servers(tmp_path) as servers,
        Deployment(servers, tmp_path) as deployment,
        ScriptedServer(script=lambda request: Hold(release, read_number(request))) as model,
        deployment.start(model, concurrency=SLOTS).new_tenant() as tenant,
    ):
        job_id = tenant.submit(numbered_document(2 * full))
        tenant.wait_for_counts(job_id, running=full)
        servers.redis.kill()
        release.set()
        tenant.wait_for_counts(job_id, succeeded=full)
        release.clear()

        servers.redis.start()

        tenant.wait_for_counts(job_id, running=full)
        release.set()
        assert tenant.wait(job_id)["status"] == "succeeded"
