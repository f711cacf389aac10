"""Starts the simulator, and reads its measures."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import requests

from bench.speed.simulator import Hardware

ROOT = Path(__file__).parents[2]


class Simulation:
    def __init__(self, model: str, hardware: Hardware, texts: dict[str, str] | None = None) -> None:
        """`texts` are the replies to the images with these fingerprints."""
        self._process = subprocess.Popen(
            [sys.executable, "-m", "bench.speed.simulator", model, json.dumps(asdict(hardware))],
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        print(json.dumps(texts or {}), file=self._process.stdin, flush=True)
        self.pid = self._process.pid
        self.urls = [f"http://127.0.0.1:{port}" for port in self._process.stdout.readline().split()]
        if not self.urls:
            raise RuntimeError("The simulator did not start; its error is above.")
        self._http = requests.Session()
        self._http.trust_env = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()
        self._process.communicate()

    def report(self) -> dict[str, Any]:
        """`arrivals` are on `time.monotonic`, which the processes of one machine share."""
        return self._http.get(f"{self.urls[0]}/report").json()

    def forget(self) -> None:
        self._http.delete(f"{self.urls[0]}/report").raise_for_status()
