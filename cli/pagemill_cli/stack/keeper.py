"""Runs one command, keeps its log, and sees to it that nothing it started is left behind.

`Child` runs this file as a script, so that it starts in milliseconds. It sends the orders as one
line of JSON on standard input and reads the command's process id from standard output. Each
further byte on standard input is a signal to pass on. The end of standard input means that the
owner is gone, however it went. The keeper's exit status is the command's, in a shell's notation.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil

LOG_BYTES = 10 * 1024 * 1024
ABANDONED_GRACE_SECONDS = 2
CANNOT_RUN = 78
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def write_log(log: Path, output: bytes) -> None:
    """Keeps the latest output in NAME.log, and what came before it in NAME.log.1."""
    # A full disk must not take the command down with it.
    with contextlib.suppress(OSError):
        if log.exists() and log.stat().st_size + len(output) > LOG_BYTES:
            log.replace(f"{log}.1")
        with log.open("ab") as file:
            file.write(output)


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def launch(orders: dict[str, Any], output: int) -> subprocess.Popen[bytes]:
    command = subprocess.Popen(
        orders["command"],
        cwd=orders["cwd"],
        env=orders["environment"],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        process_group=0,
        # For the day that the keeper itself is killed.
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
        **orders["identity"],
    )
    assert command.stdin
    with contextlib.suppress(BrokenPipeError), command.stdin:
        command.stdin.write(orders["input"].encode())
    return command


def watch(command: subprocess.Popen[bytes], output: int, log: Path, stop_signal: int) -> int:
    """Returns the command's status as soon as it has ended."""
    owner = sys.stdin.fileno()
    wakeup, wakeup_writer = os.pipe()
    os.set_blocking(wakeup_writer, False)
    signal.set_wakeup_fd(wakeup_writer)
    for number in (signal.SIGCHLD, signal.SIGALRM):
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: command.send_signal(stop_signal))

    sources = [owner, output, wakeup]
    while (status := reap(command)) is None:
        for source in select.select(sources, [], [])[0]:
            data = os.read(source, 65536)
            if source == output:
                write_log(log, data)
            elif source == wakeup:
                if signal.SIGALRM in data:
                    command.kill()
            elif data:
                for requested in data:
                    command.send_signal(requested)
            else:
                sources.remove(owner)
                command.send_signal(stop_signal)
                signal.alarm(ABANDONED_GRACE_SECONDS)
    return status


def reap(command: subprocess.Popen[bytes]) -> int | None:
    """Collects every child that has ended, adopted orphans among them."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command.pid:
                command.returncode = os.waitstatus_to_exitcode(ended[1])
    return command.returncode


def kill_descendants(command: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(command.pid, signal.SIGKILL)
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.005)
        reap(command)


def main() -> int:
    if not (line := sys.stdin.buffer.readline()):
        return CANNOT_RUN
    orders = json.loads(line)
    log = Path(orders["log"])
    # Orphans become the keeper's children, even those that moved to a session of their own.
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    output, output_writer = os.pipe()
    try:
        command = launch(orders, output_writer)
    except OSError as error:
        write_log(log, f"Cannot run {orders['command'][0]}: {error.strerror}\n".encode())
        return CANNOT_RUN
    try:
        with contextlib.suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), b"%d\n" % command.pid)
        status = watch(command, output, log, orders["stop_signal"])
    finally:
        kill_descendants(command)
    while select.select([output], [], [], 0)[0]:
        write_log(log, os.read(output, 65536))
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main())
