import os
import secrets
import shutil
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import psycopg
import pytest

from pagemill_core.services import connect
from pagemill_core.settings import Settings
from pagemill_core.storage.errors import NotOwner
from tests.operations.tools import ROOT, output_of, run, tool
from tests.support.deployment import Deployment, create_database
from tests.support.documents import text_pdf
from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import numbered_document, read_number
from tests.support.s3_front import S3Front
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
    expired = convert(31)
    with WebPeer() as peer:
        peer.routes = {"/before": finish_a_job, "/after": delete_a_job}
        (tmp_path / "pg_dump").write_text(PG_DUMP.format(peer=peer.url, pg_dump=program("pg_dump")))
        (tmp_path / "pg_dump").chmod(0o755)
        output_of(BACKUP, "take", backup, env=with_tools(site.env, tmp_path))
    assert len(before) == 4

    refusal = run(BACKUP, "restore", backup, env=with_tools(site.env))
    assert (refusal.returncode, "in use" in refusal.stderr) == (1, True)

    with running_servers(tmp_path / "fresh") as fresh:
        url, key = create_database(fresh), site.env["PAGEMILL_SECRET_KEY"]
        output_of(
            BACKUP, "restore", backup, env=with_tools(fresh.env | {"PAGEMILL_DATABASE_URL": url})
        )
        with psycopg.connect(url) as connection:
            connection.execute("UPDATE jobs SET expires_at = now() WHERE public_id = %s", [expired])
        del before[expired]
        with (
            ScriptedServer("lightonai/LightOnOCR-3-1B", read_number) as successor,
            Deployment(fresh, tmp_path / "restored", database_url=url, secret_key=key) as restored,
        ):
            restored.start(successor, model="lightonocr-3")
            tenant = Tenant(restored.url, tenant.name, tenant.key)
            assert {job: everything_about(tenant, job) for job in before} == before
            assert tenant.read("/v1/webhook-secret") == secret
            assert tenant.wait(unfinished)["page_counts"]["succeeded"] == 2
            assert "Text of page 33." in tenant.markdown(expired)
            assert tenant.delete(f"/v1/jobs/{doomed}").ok
            assert not restored.objects(doomed)


@contextmanager
def connected(environment):
    """A process of the service, inside this one."""
    with mock.patch.dict(os.environ, environment):
        services = connect(Settings())
    with closing(services):
        yield services


def restore_beside(site, backup):
    """Into a new database on the same bucket. Returns its environment, and what the script said."""
    environment = site.env | {"PAGEMILL_DATABASE_URL": create_database(site.servers)}
    result = run(BACKUP, "restore", backup, env=with_tools(environment))
    assert result.returncode == 0, result.stderr
    return environment, result.stderr


def test_a_restore_takes_the_bucket_from_a_stopped_service_but_not_from_one_that_runs(
    deploy, tmp_path
):
    site, key = deploy(), "jobs/job_deleted/source-0/document"
    with connected(site.env) as live:
        live.storage.put(key, b"a", "text/plain")
        output_of(BACKUP, "take", tmp_path, env=with_tools(site.env))
        live.storage.delete([key])

        first, message = restore_beside(site, tmp_path)

        assert "read-only copy" in message
        assert site.storage.notes(key) is None
        live.ownership.require_right_to_delete()

    with connected(first) as copy:
        second, message = restore_beside(site, tmp_path)
        with connected(second) as restored:
            assert restored.storage.get(key) == b"a"
            restored.storage.delete([key])
        with pytest.raises(NotOwner):
            copy.storage.delete([key])


def test_a_restore_asks_for_the_encryption_and_signs_for_the_region_that_are_set(deploy, tmp_path):
    site = deploy()
    site.storage.put("jobs/job_a/source-0/document", b"a", "text/plain")
    output_of(BACKUP, "take", tmp_path, env=with_tools(site.env))
    site.storage.delete_folder("jobs/")
    with S3Front(site.servers.s3.url) as front:
        site.env |= {
            "PAGEMILL_S3_ENDPOINT_URL": front.url,
            "PAGEMILL_S3_KMS_KEY_ID": "alias/pagemill",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "eu-west-3",
        }
        restore_beside(site, tmp_path)

    (headers,) = [call.headers for call in front.calls if call.method == "PUT"]
    assert headers["x-amz-server-side-encryption"] == "aws:kms"
    assert headers["x-amz-server-side-encryption-aws-kms-key-id"] == "alias/pagemill"
    assert "/us-east-1/s3/" in headers["authorization"]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql+psycopg://{role}:{password}@{place}?sslmode=disable",
        "postgres://{place}?user={role}&password={password}&sslmode=disable\r",
    ],
)
def test_the_password_is_on_no_command_line(deploy, tmp_path, form):
    site, role = deploy(), f"role_{secrets.token_hex(4)}"
    password = 'hunter2 %41@:/?&=\\"$é'
    site.database.rows(f"CREATE ROLE {role} SUPERUSER LOGIN PASSWORD '{password}'")
    for name in ("psql", "pg_dump", "pg_restore", "awk"):
        real = shutil.which(name, path=with_tools({})["PATH"])
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/seen\nexec {real} "$@"\n')
        (tmp_path / name).chmod(0o755)

    urls = {"take": site.env["PAGEMILL_DATABASE_URL"], "restore": create_database(site.servers)}
    for verb, url in urls.items():
        url = form.format(role=role, password=quote(password, ""), place=url.partition("@")[2])
        environment = with_tools(site.env | {"PAGEMILL_DATABASE_URL": url}, tmp_path)
        output_of(BACKUP, verb, tmp_path / "backup", env=environment)

    command_lines = (tmp_path / "seen").read_text()
    assert role in command_lines
    assert "hunter2" not in command_lines


def test_a_backup_that_did_not_finish_is_not_restored(servers, tmp_path):
    (tmp_path / "database.partial").touch()
    result = run(BACKUP, "restore", tmp_path, env=with_tools(servers.env))
    assert (result.returncode, "no finished backup" in result.stderr) == (1, True)
