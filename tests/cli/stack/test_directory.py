import json
import socket
import subprocess
import sys

import pytest

from pagemill.discovery import Address, Notice, find_running_stack
from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.environment import as_env_file, child_environment, stack_settings
from pagemill_cli.stack.service import posted
from pagemill_core.errors import SetupError

ADDRESS = Address("http://127.0.0.1:1", "pm_key")


def test_a_directory_has_one_owner_at_a_time(directory):
    assert DataDirectory.claim(directory.path) is None


def test_secrets_and_ports_last_and_stale_process_ids_do_not(tmp_path):
    with DataDirectory.claim(tmp_path) as first:
        before = first.secret("password"), first.port("server")
        (first.run / "api.pid").write_text("1\n")
    with DataDirectory.claim(tmp_path) as second:
        assert (second.secret("password"), second.port("server")) == before
        assert not list(second.run.iterdir())
    assert (tmp_path / "stack.json").stat().st_mode & 0o777 == 0o600


def test_a_port_that_was_taken_meanwhile_is_replaced(tmp_path):
    with DataDirectory.claim(tmp_path) as first:
        port = first.port("server")
    with socket.create_server(("127.0.0.1", port)), DataDirectory.claim(tmp_path) as second:
        assert second.port("server") != port


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("stack.json", json.dumps({"layout": 2}), "newer Pagemill"),
        ("stack.json", '{"layout": 1, "sec', "damaged"),
        ("stack.json", "[]", "damaged"),
        ("run", "somebody's script", "not Pagemill's to change"),
        ("env", "SOMEBODYS=settings", "not Pagemill's to change"),
    ],
)
def test_a_directory_that_cannot_be_used_is_refused_unharmed(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    for _ in range(2):
        with pytest.raises(SetupError, match=message):
            DataDirectory.claim(tmp_path)
    assert (tmp_path / name).read_text() == content


def test_another_users_directory_is_refused(tmp_path, monkeypatch):
    with DataDirectory.claim(tmp_path):
        monkeypatch.setattr("os.geteuid", lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(SetupError, match="belongs to another user"):
        DataDirectory.claim(tmp_path)


def test_a_file_is_no_data_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="Cannot keep data in"):
        DataDirectory.claim(tmp_path / "file")


def test_a_stack_is_found_only_while_it_runs(directory, monkeypatch):
    monkeypatch.setenv("PAGEMILL_DATA_DIR", str(directory.path))
    notice = directory.run / "address.json"
    assert find_running_stack() is None
    with posted(directory.path, Notice(ADDRESS, temporary_for=None)):
        assert find_running_stack() == ADDRESS
        assert notice.stat().st_mode & 0o777 == 0o600
        left_by_a_crash = notice.read_text()
    notice.write_text(left_by_a_crash)
    assert find_running_stack() is None


def test_a_stack_that_may_leave_at_any_moment_is_not_found(directory):
    with posted(directory.path, Notice(ADDRESS, temporary_for="cpu")):
        assert find_running_stack(directory.path) is None


def test_finding_a_stack_loads_no_server_code():
    code = "import sys, pagemill.discovery, pagemill_cli.commands.up; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sqlalchemy", "celery", "boto3", "rattler", "fastapi"} & set(loaded)


def test_children_get_the_users_settings_but_not_their_other_accounts():
    user = {
        "HF_TOKEN": "theirs",
        "NO_PROXY": "intranet",
        "PAGEMILL_LEASE_SECONDS": "5",
        "PAGEMILL_OUTBOUND_ALLOW": "10.0.0.0/8, localhost",
        "PAGEMILL_DATABASE_URL": "production",
        "AWS_ACCESS_KEY_ID": "production",
        "AWS_PROFILE": "production",
        "AWS_SESSION_TOKEN": "production",
        "AWS_ENDPOINT_URL_S3": "production",
        "CELERY_BROKER_URL": "production",
        "PGSERVICE": "production",
    }
    own = {"PAGEMILL_DATABASE_URL": "local", "AWS_ACCESS_KEY_ID": "local"}
    environment = child_environment(stack_settings(own, user), user)

    assert "production" not in environment.values()
    assert environment.items() >= own.items()
    assert (environment["HF_TOKEN"], environment["PAGEMILL_LEASE_SECONDS"]) == ("theirs", "5")
    assert environment["PAGEMILL_OUTBOUND_ALLOW"] == "10.0.0.0/8,localhost,127.0.0.0/8,::1"
    assert environment["no_proxy"] == "intranet,127.0.0.1"


@pytest.mark.parametrize("value", ["plain", "/a b/é", 'it\'s $HOME `id`; "x"'])
def test_a_shell_reads_the_settings_file_back_exactly(value):
    script = as_env_file({"NAME": value}) + 'printf %s "$NAME"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == value
