import os
import re
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from pagemill_core.ports import free_port
from pagemill_core.postgres.database import Database, DatabaseUnavailable
from tests.operations.tools import debian_libraries, output_of, run, tool
from tests.support.deployment import create_database
from tests.support.numbered_pages import expected_markdown, numbered_document
from tests.support.servers import program
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer

pytestmark = pytest.mark.slow

# Fewer server connections than the processes have clients, handed out in turn and wiped after each
# transaction: whatever relies on a session's state breaks.
CONFIGURATION = """\
[databases]
pagemill = host={0.hostname} port={0.port} user={0.username} password={0.password} dbname={name}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
admin_users = pagemill
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_reset_query = DISCARD ALL
server_reset_query_always = 1
"""


@pytest.fixture
def pooler(servers, tmp_path):
    """The URL of PgBouncer, without a database's name."""
    target, port = urlsplit(create_database(servers)), free_port()
    file = tmp_path / "pgbouncer.ini"
    file.write_text(CONFIGURATION.format(target, name=target.path[1:], port=port))
    unprivileged = ["--user", "nobody"] if os.geteuid() == 0 else []
    command = [tool("pgbouncer"), "--quiet", *unprivileged, file]
    with subprocess.Popen(command, env={"LD_LIBRARY_PATH": debian_libraries()}) as process:
        try:
            url = f"postgresql://pagemill@127.0.0.1:{port}"
            wait_until(lambda: not run(program("pg_isready"), "-d", f"{url}/pagemill").returncode)
            yield url
        finally:
            process.kill()


@pytest.mark.timeout(400)
def test_the_whole_service_runs_behind_pgbouncer_in_transaction_mode(pooler, deploy, model):
    site = deploy(database_url=f"{pooler}/pagemill").start(model, concurrency=8)
    tenant = site.new_tenant()
    with WebPeer() as peer:
        firsts = range(1, 50, 10)
        jobs = [tenant.submit(numbered_document(10, n), webhook_url=peer.url) for n in firsts]
        assert {tenant.wait(job)["status"] for job in jobs} == {"succeeded"}
        assert {call.event["data"]["id"] for call in peer.wait_for_calls(len(jobs))} == set(jobs)
    assert tenant.markdown(jobs[0]) == expected_markdown(range(1, 11))
    assert list(tenant.events(jobs[0]))[-1]["type"] == "job.succeeded"
    assert tenant.post(f"/v1/jobs/{jobs[0]}/retry", json={"pages": "2"}).ok
    assert tenant.wait(jobs[0])["revision"] == 2
    assert tenant.delete(f"/v1/jobs/{jobs[1]}").ok
    for command in (["migrate"], ["doctor"], ["drain", "--all", "--wait"]):
        result = site.run(*command)
        assert result.returncode == 0, result.stdout + result.stderr

    assert '"level": "error"' not in site.logs
    pools = output_of(program("psql"), f"{pooler}/pgbouncer", "-At", "-c", "SHOW POOLS")
    assert re.search(r"^pagemill\|.*\|transaction\b", pools, re.M)


def test_behind_pgbouncer_a_long_statement_runs_on_and_a_read_only_node_is_noticed(servers, pooler):
    with closing(Database(f"{pooler}/pagemill")) as database:
        assert database.one("SELECT 1 FROM pg_sleep(3)") == (1,)
        (name,) = database.one("SELECT current_database()")

        with closing(Database(servers.env["PAGEMILL_DATABASE_URL"])) as direct:

            def switch(value):
                direct.rows(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
                output_of(program("psql"), f"{pooler}/pgbouncer", "-cRECONNECT", "-cWAIT_CLOSE")

            switch("on")
            with pytest.raises(DatabaseUnavailable, match="read-only"):
                database.require_writable()
            switch("off")
            database.require_writable()
