"""Real model servers with real weights, on the CPU, as .ci/install-model-servers leaves them."""

import os
import secrets
import subprocess
import sys
import sysconfig
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import requests

from pagemill.discovery import find_running_stack
from pagemill_core.ports import free_port
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.profiles.catalogue import load_catalogue
from tests.support.waiting import wait_until

PATIENCE_SECONDS = 1200
SERVER_KEY = secrets.token_hex(16)


@dataclass(frozen=True)
class Sidecar:
    url: str
    model: str
    key: str = SERVER_KEY

    def info(self):
        """What a worker learns of it."""
        server = ModelClient(self.url, api_key=self.key, timeout_seconds=60, slots=Slots(1))
        with closing(server):
            return server.check(load_catalogue()[self.model])


@pytest.fixture(scope="session")
def installed():
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pagemill-tests")
    for step in ("python", "broken_pair", "weights", "llama_cpp", "gguf"):
        if not (home / f"{step}.installed").exists():
            pytest.fail(f"{home} lacks {step}: run .ci/install-model-servers", pytrace=False)
    return home


@pytest.fixture(scope="session")
def environment(installed):
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("PAGEMILL_")},
        "PATH": os.pathsep.join(
            [*os.get_exec_path(), f"{installed}/python/bin", f"{installed}/llama.cpp/bin"]
        ),
        "HF_HOME": str(installed / "huggingface"),
        "HF_HUB_OFFLINE": "1",
        "PAGEMILL_SERVER_API_KEY": SERVER_KEY,
        "PAGEMILL_REQUEST_TIMEOUT_SECONDS": str(PATIENCE_SECONDS),
        # Threads that spin or are pinned to a core crawl on a machine that has other work.
        "OMP_WAIT_POLICY": "PASSIVE",
        "KMP_BLOCKTIME": "0",
        "OMP_NUM_THREADS": str(min(8, len(os.sched_getaffinity(0)))),
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
    }


@contextmanager
def running(command, environment, health_url):
    """Runs the command until it is healthy. Its output is shown if the test fails."""
    process = subprocess.Popen(command, env=environment)

    def is_healthy():
        assert process.poll() is None, f"{command} exited"
        try:
            return requests.get(health_url, timeout=60).ok
        except requests.ConnectionError:
            time.sleep(0.5)  # The load needs the CPU more than this does.
            return False

    try:
        wait_until(is_healthy, timeout=PATIENCE_SECONDS, what=health_url)
        yield psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


def pagemill(arguments, environment, health_url):
    return running([sys.executable, "-m", "pagemill_cli", *arguments], environment, health_url)


@pytest.fixture(scope="session")
def run_sidecar(environment, installed):
    @contextmanager
    def run(model, backend, *flags):
        own = dict(environment)
        if backend == "transformers":
            # Pagemill's own packages come first; torch and transformers are borrowed.
            borrowed = next(installed.glob("python/lib/python*/site-packages"))
            own["PYTHONPATH"] = os.pathsep.join([sysconfig.get_path("purelib"), str(borrowed)])
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        arguments = ["sidecar", "--model", model, "--backend", backend, "--port", str(port)]
        with pagemill([*arguments, *map(str, flags)], own, f"{url}/health") as supervisor:
            yield Sidecar(url, model)
            family = supervisor.children(recursive=True)
        wait_until(lambda: not any(map(_is_running, family)), what="the server's processes to go")

    return run


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def convert(environment, tmp_path):
    """Sends a one-page PDF through a whole service that uses `sidecar`, and returns the page."""

    data_dir = tmp_path / "data"

    def convert(sidecar, document, *, settings=None, **options):
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        arguments = ["up", "--data", str(data_dir), "--port", str(port), "--concurrency", "1"]
        arguments += ["--model", sidecar.model, "--server", sidecar.url]
        own = environment | (settings or {})
        with pagemill(arguments, own, f"{url}/readyz"), requests.Session() as api:
            address = wait_until(lambda: find_running_stack(data_dir), timeout=PATIENCE_SECONDS)
            api.headers["Authorization"] = f"Bearer {address.key}"
            reply = api.post(f"{url}/v1/jobs", files={"file": ("a.pdf", document)}, data=options)
            assert reply.status_code == 202, reply.text
            job = f"{url}/v1/jobs/{reply.json()['id']}"
            wait_until(
                lambda: api.get(job, params={"wait": 60}).json()["finished_at"],
                timeout=PATIENCE_SECONDS,
            )
            return api.get(f"{job}/pages/1").json()

    return convert
