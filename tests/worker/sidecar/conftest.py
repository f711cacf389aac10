import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import requests

from tests.support.waiting import wait_until


class StandIn:
    """Directs and observes stand_in_server.py, which is on PATH as `vllm`."""

    def __init__(self, folder):
        self.folder = folder
        self.plan("serve")

    def plan(self, steps):
        (self.folder / "plan").write_text(steps)

    def turn_on(self, *switches):
        for switch in switches:
            (self.folder / switch).touch()

    def read(self, name):
        path = self.folder / name
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def await_run(self, number):
        wait_until(lambda: len(self.read("runs")) >= number, what=f"run {number}")
        return self.read("runs")[number - 1]

    def await_serving(self, url):
        def is_healthy():
            try:
                return requests.get(f"{url}/health", timeout=5).ok
            except requests.RequestException:
                return False

        wait_until(is_healthy, what=url)

    def is_gone(self, run):
        def is_dead(pid):
            try:
                return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        return all(map(is_dead, run["pids"]))


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    folder = tmp_path / "stand-in"
    folder.mkdir()
    source = Path(__file__).with_name("stand_in_server.py")
    program = folder / "vllm"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{source}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("STAND_IN", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return StandIn(folder)


@pytest.fixture
def start_python(stand_in):
    started = []

    def start(*arguments, **options):
        started.append(subprocess.Popen([sys.executable, *map(str, arguments)], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
