import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests

from pagemill import Client
from pagemill.discovery import find_running_stack
from pagemill_cli.stack.service import running_stack
from pagemill_core.errors import SetupError
from tests.cli.stack.processes import descendants, is_alive, listening_hosts, wait_until_gone
from tests.support import invoices
from tests.support.model_server import ScriptedServer, in_turn
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[3]
MODEL = "lightonocr-2"
CHILDREN = ("postgres", "redis", "s3", "api", "coordinator", "worker-1")


@pytest.fixture(autouse=True)
def no_settings_of_other_tests(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PAGEMILL_")]:
        if name != "PAGEMILL_PROGRAMS_DIR":
            monkeypatch.delenv(name)


@pytest.fixture
def model_server():
    with ScriptedServer() as server:
        yield server


def up_command(data, *flags):
    return [sys.executable, "-m", "pagemill_cli", "up", "--data", data, "--port", "0", *flags]


def refusal(data, *flags):
    result = subprocess.run(up_command(data, *flags), capture_output=True, text=True)
    assert result.returncode == 78, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr


@contextmanager
def up(data, *flags, **settings):
    """Yields the process, with the curl line that it printed."""
    with subprocess.Popen(
        up_command(data, *flags),
        cwd=ROOT,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            process.curl = next(line for line in process.stdout if line.startswith("  curl "))
            yield process
        finally:
            process.terminate()


def get(address, path):
    return requests.get(address.url + path, headers={"Authorization": f"Bearer {address.key}"})


def pid_of(data, name):
    with suppress(FileNotFoundError):
        return int((data / f"run/{name}.pid").read_text())
    return None


def send_example(process):
    return json.loads(subprocess.check_output(process.curl, shell=True, cwd=ROOT))


@pytest.mark.slow
def test_up_serves_until_it_is_killed_and_its_data_and_key_are_there_next_time(
    tmp_path, model_server
):
    data = tmp_path / "my données"
    with up(data, "--model", MODEL, "--server", model_server.url, AWS_PROFILE="absent") as first:
        job = send_example(first)
        assert job["status"] == "succeeded"
        address = find_running_stack(data)
        assert f"PAGEMILL_API_KEY={address.key}\n" in (data / "env").read_text()
        assert (data / "env").stat().st_mode & 0o777 == 0o600
        assert f"already running on {data}, at {address.url}" in refusal(data)

        family = descendants(first.pid)
        assert {pid_of(data, name) for name in CHILDREN} <= {process.pid for process in family}
        assert listening_hosts(family) == {"127.0.0.1"}
        first.kill()
        wait_until_gone(family)
        assert find_running_stack(data) is None

    with up(data, "--workers", "0") as second:
        assert find_running_stack(data) == address
        assert "Some text." in get(address, f"/v1/jobs/{job['id']}/markdown").text
        assert pid_of(data, "worker-1") is pid_of(data, "sidecar") is None

        family = descendants(second.pid)
        second.send_signal(signal.SIGINT)
        assert second.wait() == 0
        assert not any(map(is_alive, family))
        assert not list((data / "run").iterdir())


def test_a_port_that_is_taken_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in refusal(tmp_path, "--port", str(port))


@pytest.mark.slow
def test_an_unknown_model_stops_everything_and_is_named(tmp_path):
    assert "no-such-model" in refusal(tmp_path, "--model", "no-such-model")
    assert not list((tmp_path / "run").iterdir())


@pytest.mark.slow
def test_the_built_in_model_reads_the_example_after_every_child_was_killed(tmp_path):
    with up(tmp_path, PAGEMILL_API_KEY="my-own-key") as process:
        address = find_running_stack(tmp_path)
        assert address.key == "my-own-key"
        before = {name: pid_of(tmp_path, name) for name in (*CHILDREN, "sidecar")}
        for pid in before.values():
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: all(pid_of(tmp_path, n) not in (None, before[n]) for n in before))

        def is_ready():
            with suppress(requests.ConnectionError):
                return get(address, "/readyz").ok

        wait_until(is_ready)
        job = send_example(process)
        assert "Restoring the Old Paper Mill" in get(address, f"/v1/jobs/{job['id']}/markdown").text

        family = descendants(process.pid)
        process.kill()
        wait_until_gone(family)


@pytest.mark.slow
def test_a_stack_for_one_call_stays_for_a_second_call_that_shares_it(tmp_path, model_server):
    options = {"data_dir": tmp_path, "model": MODEL, "server": model_server.url}
    said, has_joined = [], threading.Event()

    def second_call():
        with running_stack(**options) as shared:
            has_joined.set()
            wait_until(lambda: any(message.startswith("Done.") for message in said))
            return shared, get(shared, "/v1/jobs").status_code

    with ThreadPoolExecutor() as pool:
        with running_stack(**options, say=said.append) as address:
            family = [psutil.Process(pid_of(tmp_path, name)) for name in CHILDREN]
            second = pool.submit(second_call)
            wait_until(has_joined.is_set)
        assert second.result() == (address, 200)
    assert not any(map(is_alive, family))


@pytest.mark.slow
def test_a_call_learns_why_its_stack_went_away(tmp_path, model_server):
    model_server.model = "somebody/another-model"
    with (
        pytest.raises(SetupError, match="another-model"),
        running_stack(tmp_path, MODEL, server=model_server.url),
    ):
        wait_until(lambda: pid_of(tmp_path, "api") is None)


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_it_serves_an_extraction_model_beside_the_reading_one(tmp_path, model_server):
    model_server.script = in_turn(invoices.MARKDOWN)
    reading = "--model", MODEL, "--server", model_server.url
    with ScriptedServer(invoices.EXTRACTOR, script=in_turn(invoices.reply())) as extractor:
        extracting = "--extraction-model", "extract", "--extraction-server", extractor.url
        with up(tmp_path / "data", *reading, *extracting):
            address = find_running_stack(tmp_path / "data")
            with Client(address.url, address.key) as client:
                document = client.convert(invoices.PDF, schema=invoices.SCHEMA)

    assert document.fields.data == invoices.DATA
