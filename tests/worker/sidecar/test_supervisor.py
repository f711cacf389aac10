import json
import os
import signal
import socket
import subprocess

import pytest

from pagemill_core.ports import free_port
from tests.support.waiting import wait_until

# The real supervisor, with less patience.
SUPERVISOR = """
import sys
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.sidecar.launch import plan_launch
from pagemill_worker.sidecar.supervisor import Supervisor
from pagemill_worker.sidecar.watch import Patience
port, idle, busy = sys.argv[1:]
launch = plan_launch(load_catalogue()["granite-docling"], host="127.0.0.1", port=int(port), slots=2)
patience = Patience(idle_seconds=float(idle), busy_seconds=float(busy))
Supervisor(launch, None, patience, lambda: True).run()
"""
FOR_EVER = 3600


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def log_path(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def await_log(log_path):
    return lambda text: wait_until(lambda: text in log_path.read_text(), what=text)


@pytest.fixture
def start(start_python, log_path):
    def start(*arguments, **options):
        with log_path.open("ab") as log:
            return start_python("-u", *arguments, stdout=log, stderr=subprocess.STDOUT, **options)

    return start


@pytest.fixture
def command(start, port):
    return lambda *flags, **options: start(
        "-m",
        "pagemill_cli",
        "sidecar",
        "--model",
        "granite-docling",
        "--port",
        port,
        *flags,
        **options,
    )


@pytest.fixture
def impatient(start, port):
    return lambda idle, busy: start("-c", SUPERVISOR, port, idle, busy)


def test_the_command_restarts_a_dead_server_and_leaves_nothing_when_stopped(
    command, stand_in, await_log, log_path, monkeypatch
):
    monkeypatch.setenv("PAGEMILL_SERVER_API_KEY", "open-sesame")
    stand_in.plan("serve fail serve")
    supervisor = command("--slots", "5", "--", "--dtype", "float32")
    await_log("sidecar_ready")
    first = stand_in.await_run(1)
    assert first["argv"][-2:] == ["--dtype", "float32"]
    assert first["argv"][first["argv"].index("--max-num-seqs") + 1] == "5"
    assert first["env"] == {"VLLM_API_KEY": "open-sesame", "VLLM_NO_USAGE_STATS": "1"}

    os.kill(first["pids"][0], signal.SIGKILL)
    stand_in.await_run(3)
    supervisor.terminate()

    assert supervisor.wait() == 0
    wait_until(lambda: all(map(stand_in.is_gone, stand_in.read("runs"))))
    log = log_path.read_text()
    restarts = [json.loads(line) for line in log.splitlines() if "sidecar_restarting" in line]
    assert [restart["delay_seconds"] for restart in restarts] == [0.25, 0.5]
    assert '"version": "0.27.1", "known_good"' in log
    assert "open-sesame" not in log + str(first["argv"])


def test_no_process_outlives_a_supervisor_whose_whole_group_is_killed(command, stand_in):
    supervisor = command(start_new_session=True)
    run = stand_in.await_run(1)

    os.killpg(supervisor.pid, signal.SIGKILL)

    wait_until(lambda: stand_in.is_gone(run))


def test_a_server_that_exits_while_loading_fails_at_once_with_the_end_of_its_log(
    command, stand_in, log_path
):
    stand_in.plan("fail")

    assert command().wait() == os.EX_CONFIG

    _, _, end_of_log = log_path.read_text().partition("exited with status 3. Its log ends:")
    assert "CUDA out of memory" in end_of_log
    assert len(end_of_log.splitlines()) < 50
    [run] = stand_in.read("runs")
    wait_until(lambda: stand_in.is_gone(run))


@pytest.mark.slow
def test_a_server_that_no_longer_loads_is_given_up_in_the_end(
    command, stand_in, await_log, log_path
):
    stand_in.plan("serve fail")
    supervisor = command()
    await_log("sidecar_ready")

    os.kill(stand_in.await_run(1)["pids"][0], signal.SIGKILL)

    assert supervisor.wait() == os.EX_CONFIG
    assert len(stand_in.read("runs")) == 6


@pytest.mark.slow
def test_a_port_in_use_is_refused_before_anything_loads(command, stand_in, port, log_path):
    with socket.create_server(("127.0.0.1", port)):
        assert command().wait() == os.EX_CONFIG
    assert f"cannot listen on 127.0.0.1 port {port}" in log_path.read_text()
    assert not stand_in.read("runs")


def test_a_key_that_no_probe_could_send_is_refused_before_anything_loads(
    command, stand_in, log_path, monkeypatch
):
    monkeypatch.setenv("PAGEMILL_SERVER_API_KEY", "open\nsesame")
    assert command().wait() == os.EX_CONFIG
    assert "holds a line break" in log_path.read_text()
    assert not stand_in.read("runs")


def test_a_frozen_server_is_restarted(impatient, stand_in, await_log):
    impatient(idle=0.4, busy=FOR_EVER)
    await_log("sidecar_ready")
    first = stand_in.await_run(1)

    os.kill(first["pids"][0], signal.SIGSTOP)

    await_log("neither answered nor computed")
    stand_in.await_run(2)
    wait_until(lambda: stand_in.is_gone(first))


@pytest.mark.parametrize(
    ("plan", "switches", "patience", "cause"),
    [
        ("serve", ["stuck"], (0.4, FOR_EVER), "neither answered nor computed"),
        pytest.param(
            "serve", ["stuck", "spin"], (1, 2), "made no progress", marks=pytest.mark.slow
        ),
        pytest.param("load", [], (1, 1), "its load has stalled", marks=pytest.mark.slow),
    ],
    ids=["deadlocked behind a healthy front", "spinning behind a healthy front", "stalled load"],
)
def test_a_stuck_engine_is_restarted(
    impatient, stand_in, await_log, plan, switches, patience, cause
):
    stand_in.plan(plan)
    stand_in.turn_on(*switches)

    impatient(*patience)

    await_log(cause)
    stand_in.await_run(2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("switches", "busy"),
    [([], 3), (["stuck", "progress"], 3), (["stuck", "spin"], FOR_EVER)],
    ids=["idle", "every slot taken, tokens flowing", "one long step"],
)
def test_a_slow_or_idle_server_is_left_alone(impatient, stand_in, switches, busy):
    stand_in.turn_on(*switches)

    impatient(idle=2, busy=busy)

    # Each probe is at least a quarter of the idle patience after the last.
    wait_until(lambda: stand_in.read("requests").count("/health") > 10)
    assert len(stand_in.read("runs")) == 1
