"""Servers that still accept connections, and answer nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import requests

from pagemill_core.postgres.database import Database, DatabaseUnavailable
from tests.support.deployment import Deployment
from tests.support.numbered_pages import numbered_document
from tests.support.servers import running_servers
from tests.support.standby import frozen
from tests.support.tenant import problem
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

# Only ends a hopeless wait.
PATIENCE_SECONDS = 30


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    directory = tmp_path_factory.mktemp("frozen")
    with running_servers(directory / "servers") as servers, Deployment(servers, directory) as site:
        site.start_api()
        site.wait_for_api()
        yield site


def ask_at_once(tenant, paths):
    def ask(path):
        reply = requests.get(tenant.url + path, headers=tenant.headers, timeout=PATIENCE_SECONDS)
        return problem(reply)

    with ThreadPoolExecutor(len(paths)) as threads:
        return set(threads.map(ask, paths))


def test_with_postgres_frozen_every_request_is_refused_until_it_thaws(own):
    tenant = own.new_tenant()
    job_id = tenant.submit(numbered_document(1))

    with frozen(own.servers.postgres.pid):
        # Many more than the pool has connections.
        paths = ["/readyz", "/v1/jobs", f"/v1/jobs/{job_id}"] * 30
        assert ask_at_once(tenant, paths) == {(503, "unavailable")}
        assert "pagemill_database_up 0" in tenant.get("/metrics").text
        assert tenant.get("/healthz").ok

    wait_until(lambda: tenant.get("/readyz").ok)
    assert tenant.job(job_id)["status"] == "queued"


def test_with_s3_frozen_the_process_is_not_ready_until_it_thaws(own):
    tenant = own.new_tenant()

    with frozen(own.servers.s3.pid):
        assert ask_at_once(tenant, ["/readyz"] * 3) == {(503, "unavailable")}
        assert tenant.get("/v1/jobs").ok

    wait_until(lambda: tenant.get("/readyz").ok)


def test_a_frozen_backend_is_given_up_while_a_long_statement_runs_on(own):
    with closing(Database(own.env["PAGEMILL_DATABASE_URL"])) as database:
        long_statement = ThreadPoolExecutor(1).submit(database.one, "SELECT 1 FROM pg_sleep(6)")
        with (
            pytest.raises(DatabaseUnavailable),
            database.session() as session,
            frozen(session.driver.info.backend_pid),
        ):
            session.one("SELECT 1")

        assert long_statement.result() == (1,)
