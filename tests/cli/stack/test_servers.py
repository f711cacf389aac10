import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import boto3
import psutil
import psycopg
import pytest
import redis
from botocore.exceptions import ClientError

from pagemill_cli.stack import programs
from pagemill_cli.stack.child import stop_together
from pagemill_cli.stack.postgres import NOBODY, Postgres
from pagemill_core.errors import SetupError
from tests.cli.stack.processes import descendants, listening_hosts
from tests.support import servers as support
from tests.support.servers import running_servers


@pytest.fixture(scope="module")
def own_servers(tmp_path_factory):
    with running_servers(tmp_path_factory.mktemp("private") / "it's my données $x") as running:
        yield running


def s3_client(servers, secret=None):
    return boto3.client(
        "s3",
        endpoint_url=servers.env["PAGEMILL_S3_ENDPOINT_URL"],
        aws_access_key_id=servers.env["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=secret or servers.env["AWS_SECRET_ACCESS_KEY"],
        region_name=servers.env["AWS_DEFAULT_REGION"],
    )


def test_what_was_acknowledged_survives_a_kill(own_servers):
    with psycopg.connect(own_servers.postgres.url) as database:
        database.execute("CREATE TABLE kept AS SELECT 'é' AS text")
    body = os.urandom(100_000)
    s3_client(own_servers).put_object(Bucket="pagemill", Key="kept", Body=body)

    for server in own_servers.children:
        server.kill()
    own_servers.start()

    with psycopg.connect(own_servers.postgres.url) as database:
        assert database.execute("SELECT text FROM kept").fetchall() == [("é",)]
    assert s3_client(own_servers).get_object(Bucket="pagemill", Key="kept")["Body"].read() == body
    assert redis.from_url(own_servers.redis.url).ping()


def test_every_server_wants_its_password(own_servers):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(own_servers.postgres.url, password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.from_url("redis://" + own_servers.redis.url.partition("@")[2]).ping()
    with pytest.raises(ClientError, match="AccessDenied"):
        s3_client(own_servers, secret="0" * 64).list_objects_v2(Bucket="pagemill")


def test_the_servers_listen_on_loopback_and_show_no_password(own_servers):
    processes = [psutil.Process(server.pid) for server in own_servers.children]
    assert listening_hosts(processes) == {"127.0.0.1"}

    directory = own_servers.postgres.directory
    visible = [log.read_text() for log in directory.logs.iterdir()]
    for process in descendants(os.getpid()):
        with suppress(psutil.NoSuchProcess):
            visible.append(" ".join(process.cmdline()))
    for name in ("postgres", "redis", "s3_secret_key", "s3_rpc"):
        assert directory.secret(name) not in "\n".join(visible)


def test_postgres_is_never_root_and_its_directory_stays_private(own_servers):
    assert 0 not in psutil.Process(own_servers.postgres.pid).uids()
    assert own_servers.postgres.directory.path.stat().st_mode & 0o077 == 0


def test_postgres_starts_although_its_old_process_id_is_now_anothers(own_servers):
    own_servers.postgres.kill()
    lock = own_servers.postgres.directory.path / "postgres/postmaster.pid"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=lock.stat().st_uid) as stranger:
        lock.write_text("\n".join([str(stranger.pid), *lock.read_text().split("\n")[1:]]))
        own_servers.postgres.start()
        assert stranger.poll() is None
    psycopg.connect(own_servers.postgres.url).close()


@pytest.mark.slow
def test_a_copy_of_a_data_directory_runs_beside_the_original(own_servers, tmp_path):
    stop_together(own_servers.children)
    original = own_servers.postgres.directory.path
    shutil.copytree(original, tmp_path / "copy")
    own_servers.start()
    with running_servers(tmp_path / "copy") as copy:
        assert copy.postgres.url != own_servers.postgres.url
        psycopg.connect(copy.postgres.url).close()
        s3_client(copy).head_bucket(Bucket="pagemill")


def test_data_of_another_postgres_version_is_refused(directory):
    (directory.path / "postgres").mkdir()
    (directory.path / "postgres/PG_VERSION").write_text("17\n")
    with pytest.raises(SetupError, match="data of Postgres 17"):
        Postgres(directory, support.programs()).start()


def test_without_the_servers_the_message_says_what_to_do_instead(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGEMILL_PROGRAMS_DIR", str(tmp_path))
    monkeypatch.setattr(
        "pagemill_core.programs.installation.CHANNEL", (tmp_path / "empty-channel").as_uri()
    )
    with pytest.raises(SetupError, match=r"Cannot get Postgres.*PAGEMILL_URL") as failure:
        programs.install_programs(say=print)
    assert "\n" not in failure.value.detail
    assert not list(tmp_path.glob("*/.complete"))


def test_windows_is_told_what_to_do_instead(monkeypatch):
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        with pytest.raises(SetupError, match="WSL"):
            programs.require_supported_platform()


@pytest.mark.slow
def test_an_interrupted_install_is_redone_once_by_those_who_need_it(tmp_path):
    leftover = tmp_path / support.programs().parent.name / "bin/postgres"
    leftover.parent.mkdir(parents=True)
    leftover.write_text("cut short")
    code = "from pagemill_cli.stack.programs import install_programs; install_programs(print)"
    environment = os.environ | {"PAGEMILL_PROGRAMS_DIR": str(tmp_path)}
    both = [
        subprocess.Popen(
            [sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, umask=0o077
        )
        for _ in range(2)
    ]

    assert b"".join(each.communicate()[0] for each in both).count(b"Installing") == 1
    assert [each.returncode for each in both] == [0, 0]
    assert b" 18." in subprocess.check_output([leftover, "--version"])
    assert leftover.stat().st_mode & 0o005 == 0o005


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="every other test here runs as an ordinary user")
def test_the_servers_run_for_an_ordinary_user_too():
    code = (
        "import pathlib, psycopg\n"
        "from tests.support.servers import running_servers\n"
        "with running_servers(pathlib.Path('my données').absolute()) as servers:\n"
        "    print(psycopg.connect(servers.postgres.url).info.server_version)"
    )
    support.programs()
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, NOBODY, NOBODY)

        def run_as_nobody(python, code):
            environment = {
                "PYTHONPATH": os.pathsep.join(p for p in sys.path if Path(p).is_absolute()),
                "PAGEMILL_PROGRAMS_DIR": str(programs.programs_directory()),
            }
            identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            command = ["env", python, "-c", code]
            return subprocess.run(
                command, cwd=home, env=environment, stdout=subprocess.PIPE, **identity
            )

        # This interpreter may lie in root's home. The system's may be of the same version.
        system = shutil.which("python{}.{}".format(*sys.version_info), path=os.defpath)
        for python in filter(None, (sys.executable, system)):
            if run_as_nobody(python, "import psycopg, tests.support.servers").returncode == 0:
                assert run_as_nobody(python, code).stdout.startswith(b"18")
                return
    pytest.skip("an ordinary user cannot reach this Python or this checkout")
