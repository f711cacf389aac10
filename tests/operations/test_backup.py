import os
from pathlib import Path

import pytest

from tests.operations.tools import ROOT, output_of, run, tool
from tests.support.deployment import Deployment, create_database
from tests.support.documents import text_pdf
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import numbered_document, read_number
from tests.support.servers import program, programs, running_servers
from tests.support.tenant import Tenant
from tests.support.web_peer import WebPeer

pytestmark = pytest.mark.slow

BACKUP = ROOT / "deploy/backup"
# Lets the test act at the two worst moments of a backup.
PG_DUMP = """#!/bin/sh
set -e
curl --fail --silent {peer}/before
{pg_dump} "$@"
curl --fail --silent {peer}/after
"""


def with_tools(environment, *folders):
    path = (*folders, programs(), Path(tool("rclone")).parent, os.environ["PATH"])
    own = {k: v for k, v in environment.items() if k.startswith(("PAGEMILL_", "AWS_"))}
    return own | {"PATH": os.pathsep.join(map(str, path))}


def everything_about(tenant, job):
    return (
        tenant.markdown(job),
        tenant.read(f"/v1/jobs/{job}/json"),
        tenant.page(job, 1),
        list(tenant.events(job)),
    )


@pytest.mark.timeout(400)
def test_a_backup_of_a_running_service_is_restored_whole_into_fresh_servers(
    deploy, model, tmp_path
):
    site, backup = deploy().start(model), tmp_path / "backup"
    tenant = site.new_tenant()
    secret = tenant.read("/v1/webhook-secret")
    locked = text_pdf(["One", "Two"], password="sesame")
    unfinished = tenant.submit(locked, password="sesame", model="lightonocr-3")
    tenant.wait_for_counts(unfinished, pending=2)
    before = {}

    def convert(first):
        job = tenant.convert(numbered_document(3, first))["id"]
        before[job] = everything_about(tenant, job)
        return job

    def finish_a_job(handler):
        convert(21)
        handler.answer(200)

    def delete_a_job(handler):
        assert tenant.delete(f"/v1/jobs/{doomed}").ok
        assert not site.objects(doomed)
        handler.answer(200)

    convert(1)
    doomed = convert(11)
    with WebPeer() as peer:
        peer.routes = {"/before": finish_a_job, "/after": delete_a_job}
        (tmp_path / "pg_dump").write_text(PG_DUMP.format(peer=peer.url, pg_dump=program("pg_dump")))
        (tmp_path / "pg_dump").chmod(0o755)
        output_of(BACKUP, "take", backup, env=with_tools(site.env, tmp_path))
    assert len(before) == 3

    refusal = run(BACKUP, "restore", backup, env=with_tools(site.env))
    assert (refusal.returncode, "in use" in refusal.stderr) == (1, True)

    with running_servers(tmp_path / "fresh") as fresh:
        url, key = create_database(fresh), site.env["PAGEMILL_SECRET_KEY"]
        output_of(
            BACKUP, "restore", backup, env=with_tools(fresh.env | {"PAGEMILL_DATABASE_URL": url})
        )
        with (
            ScriptedServer("lightonai/LightOnOCR-3-1B", read_number) as successor,
            Deployment(fresh, tmp_path / "restored", database_url=url, secret_key=key) as restored,
        ):
            restored.start(successor, model="lightonocr-3")
            tenant = Tenant(restored.url, tenant.name, tenant.key)
            assert {job: everything_about(tenant, job) for job in before} == before
            assert tenant.read("/v1/webhook-secret") == secret
            assert tenant.wait(unfinished)["page_counts"]["succeeded"] == 2


def test_a_backup_that_did_not_finish_is_not_restored(servers, tmp_path):
    (tmp_path / "database.partial").touch()
    result = run(BACKUP, "restore", tmp_path, env=with_tools(servers.env))
    assert (result.returncode, "no finished backup" in result.stderr) == (1, True)
