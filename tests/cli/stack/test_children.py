import os
import signal
import subprocess
import sys

import psutil
import pytest

from pagemill_cli.stack import keeper, supervisor
from pagemill_cli.stack.child import Child
from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.supervisor import Supervisor
from pagemill_core.errors import SetupError
from tests.cli.stack.processes import descendants, is_alive, wait_until_gone
from tests.support.waiting import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")

# Ignores SIGTERM, and has a grandchild that left its session and lost its parent.
STUBBORN = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
    print("ready")
time.sleep(600)
"""
OWNER = """
import pathlib, sys, time
from pagemill_cli.stack.child import Child
from pagemill_cli.stack.directory import DataDirectory
directory = DataDirectory.claim(pathlib.Path(sys.argv[1]))
child = Child("script", directory, [sys.executable, "-uc", sys.argv[2]], environment={})
child.start()
time.sleep(600)
"""


def wait_for_output(log, text="ready"):
    wait_until(lambda: log.exists() and text in log.read_text(), what=f"{text!r} in {log}")


def started(child):
    child.start()
    wait_for_output(child.log)
    return descendants(psutil.Process(child.pid).ppid())


def supervising(child, said):
    child.start()
    watcher = Supervisor(said.append)
    watcher.watch(child)
    return watcher


@linux_only
def test_nothing_outlives_an_owner_that_is_killed_with_its_whole_group(tmp_path):
    command = [sys.executable, "-c", OWNER, tmp_path, STUBBORN]
    with subprocess.Popen(command, start_new_session=True) as owner:
        try:
            wait_for_output(tmp_path / "logs/script.log")
            family = descendants(owner.pid)
        finally:
            os.killpg(owner.pid, signal.SIGKILL)

    with wait_until(lambda: DataDirectory.claim(tmp_path)):
        # The directory is free only once the keeper, the eldest, has killed all the others.
        assert not any(map(is_alive, family[1:]))
    wait_until_gone(family)


@linux_only
def test_a_child_that_dies_takes_its_descendants_with_it(python_child):
    child = python_child(STUBBORN)
    family = started(child)
    os.kill(child.pid, signal.SIGKILL)

    assert wait_until(child.exit_status) == 137
    assert not any(map(is_alive, family))


@linux_only
def test_a_child_does_not_outlive_its_keeper(python_child):
    child = python_child("import time; print('ready'); time.sleep(600)")
    family = started(child)
    psutil.Process(child.pid).parent().kill()
    wait_until_gone(family)


def test_a_child_that_ignores_the_request_to_stop_is_killed(python_child, directory):
    child = python_child(STUBBORN)
    child.stop_seconds = 0.1
    family = started(child)
    assert (directory.run / "script.pid").read_text() == f"{child.pid}\n"

    child.stop()
    assert not any(map(is_alive, family))
    assert not (directory.run / "script.pid").exists()


def test_a_frozen_child_is_woken_so_that_it_can_stop_cleanly(python_child):
    child = python_child(
        "import signal, sys, time\n"
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit('goodbye'))\n"
        "print('ready')\n"
        "while True: time.sleep(0.01)"
    )
    started(child)
    os.kill(child.pid, signal.SIGSTOP)
    child.stop()
    assert child.log.read_text().endswith("goodbye\n")


def test_a_log_is_bounded_and_keeps_the_latest_output(python_child, directory):
    child = python_child(f"print('x' * {3 * keeper.LOG_BYTES}); print('last words')")
    child.run_to_end()

    assert child.log.read_text().endswith("last words\n")
    assert sum(log.stat().st_size for log in directory.logs.iterdir()) <= 2 * keeper.LOG_BYTES


def test_a_missing_program_is_named(directory):
    with pytest.raises(SetupError, match="Cannot run /nowhere/program: No such file"):
        Child("missing", directory, ["/nowhere/program"], environment={}).start()


def test_a_failure_quotes_only_the_run_that_failed(python_child):
    python_child("print('yesterday')").run_to_end()
    with pytest.raises(SetupError, match="today") as failure:
        python_child("raise SystemExit('today')").run_to_end()
    assert "yesterday" not in failure.value.detail


def test_a_child_is_restarted_however_often_it_is_killed(python_child, monkeypatch):
    monkeypatch.setattr(supervisor, "LONGEST_DELAY_SECONDS", 0)
    child, said = python_child("import time; time.sleep(600)"), []
    watcher = supervising(child, said)
    for _ in range(supervisor.MOST_FAILED_STARTS + 1):
        killed = child.pid
        os.kill(killed, signal.SIGKILL)
        watcher.run_until(lambda killed=killed: child.pid not in (None, killed))

    assert child.exit_status() is None
    assert "script ended with signal 9" in said[-1]


@pytest.mark.parametrize(("status", "runs"), [(78, 1), (1, supervisor.MOST_FAILED_STARTS)])
def test_a_child_that_cannot_run_ends_supervision_with_its_last_words(
    python_child, monkeypatch, status, runs
):
    monkeypatch.setattr(supervisor, "LONGEST_DELAY_SECONDS", 0)
    child = python_child(f"print('no such model'); raise SystemExit({status})")
    with pytest.raises(SetupError, match="no such model"):
        supervising(child, []).run_until(lambda: False)
    assert child.log.read_text().count("no such model") == runs
