import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest

from pagemill_core.errors import SetupError
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.sidecar.folder import SidecarFolder
from pagemill_worker.sidecar.node import attach
from tests.support.waiting import wait_until

PROFILE = load_catalogue()["granite-docling"]

WORKER = """
import json, pathlib, sys
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.sidecar.node import attach
with attach(load_catalogue()["granite-docling"], directory=pathlib.Path(sys.argv[1])) as sidecar:
    print(json.dumps(sidecar.url), flush=True)
    sys.stdin.read()
"""


def test_workers_that_start_together_share_one_sidecar_which_goes_with_the_last(stand_in, tmp_path):
    workers = [ExitStack() for _ in range(8)]
    with ThreadPoolExecutor(len(workers)) as threads:
        sidecars = list(
            threads.map(lambda w: w.enter_context(attach(PROFILE, directory=tmp_path)), workers)
        )
    assert len({(s.url, s.identity, s.slots) for s in sidecars}) == 1
    for worker in workers[1:]:
        worker.close()
    stand_in.await_serving(sidecars[0].url)
    wait_until(lambda: "Loading weights" in sidecars[0].log_path.read_text())

    workers[0].close()

    [run] = stand_in.read("runs")
    assert not psutil.pid_exists(run["pids"][0])
    wait_until(lambda: stand_in.is_gone(run))


def test_the_sidecar_outlives_a_killed_spawner_but_not_the_last_killed_worker(
    stand_in, start_python, tmp_path
):
    def start_worker():
        worker = start_python("-c", WORKER, tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return worker, json.loads(worker.stdout.readline())

    spawner, url = start_worker()
    with attach(PROFILE, directory=tmp_path):
        spawner.kill()
        spawner.wait()
        last, same_url = start_worker()
    stand_in.await_serving(url)
    assert same_url == url

    last.kill()

    [run] = stand_in.read("runs")
    wait_until(lambda: stand_in.is_gone(run))


def test_a_killed_supervisor_takes_its_server_along_and_is_replaced_at_the_same_url(
    stand_in, tmp_path
):
    with attach(PROFILE, directory=tmp_path) as sidecar:
        first = stand_in.await_run(1)
        psutil.Process(first["pids"][0]).parent().kill()
        wait_until(lambda: stand_in.is_gone(first))

        wait_until(lambda: sidecar.ensure() or len(stand_in.read("runs")) == 2)

        stand_in.await_serving(sidecar.url)


def test_a_failed_load_reaches_every_worker_and_a_new_worker_tries_again(stand_in, tmp_path):
    stand_in.plan("fail serve")
    with (
        attach(PROFILE, directory=tmp_path) as first,
        attach(PROFILE, directory=tmp_path) as second,
    ):
        for sidecar in (first, second):
            with pytest.raises(SetupError, match=r"CUDA out of memory\n.*sidecar\.log"):
                wait_until(sidecar.ensure)
        assert len(stand_in.read("runs")) == 1
        with attach(PROFILE, directory=tmp_path) as third:
            stand_in.await_serving(third.url)


def test_a_gpu_serves_one_model_at_a_time(stand_in, tmp_path, monkeypatch):
    stand_in.plan("load")
    other = replace(PROFILE, name="other", weights="someone/other")
    same_weights = replace(PROFILE, name="derived", max_tokens=100)
    with attach(PROFILE, slots=3, directory=tmp_path) as first:
        with attach(same_weights, slots=9, directory=tmp_path) as shared:
            assert (shared.identity, shared.slots) == (first.identity, 3)
        for profile, backend in [
            (other, None),
            (PROFILE, "llamacpp"),
            (replace(PROFILE, context_size=PROFILE.context_size + 1), None),
        ]:
            with (
                pytest.raises(SetupError, match=r"gpu-0 serves granite-docling.*CUDA_VISIBLE"),
                attach(profile, backend=backend, directory=tmp_path),
            ):
                pass
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
        with attach(other, directory=tmp_path) as second:
            assert second.identity != first.identity
            assert second.url != first.url
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with attach(other, directory=tmp_path) as successor:
        assert successor.identity != first.identity


def test_a_long_log_is_set_aside_while_its_writer_keeps_it_open(tmp_path):
    folder = SidecarFolder(tmp_path)
    with folder.log.open("ab", buffering=0) as writer:
        writer.truncate(40 << 20)
        folder.trim_log()
        writer.write(b"next line\n")
        folder.trim_log()
    assert folder.log.read_bytes() == b"next line\n"
    assert (tmp_path / "sidecar.log.1").stat().st_size == 40 << 20
