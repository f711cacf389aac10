"""One sidecar per GPU, shared by the workers of a node and belonging to none of them."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from pagemill_core.errors import SetupError
from pagemill_core.ports import LOOPBACK, free_port
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.sidecar.folder import Record, SidecarFolder, release
from pagemill_worker.sidecar.launch import choose_backend, plan_launch

_SUPERVISOR = "pagemill_worker.sidecar.node_supervisor"
_POLL_SECONDS = 0.05
_DEPARTURE_SECONDS = 30


class NodeSidecar:
    def __init__(self, folder: SidecarFolder, record: Record) -> None:
        self.url = record.launch.url
        self.slots = record.launch.serving.slots
        self.log_path = folder.log
        self.identity = record.identity
        """The same for all workers of this sidecar, and for no other on any node."""
        self._folder = folder
        self._spawned: subprocess.Popen[bytes] | None = None

    def ensure(self) -> None:
        """Replaces a supervisor that died. Raises SetupError if the server failed to load."""
        folder = self._folder
        with folder.gate():
            if folder.failure.exists():
                raise SetupError(folder.failure.read_text())
            self.reap()
            if not (claim := folder.claim_supervision()):
                return
            # The supervisor inherits the claim, so that no moment invites a second one.
            with claim, folder.log.open("ab") as log:
                self._spawned = subprocess.Popen(
                    [sys.executable, "-m", _SUPERVISOR, folder.path, str(claim.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[claim.fileno()],
                    start_new_session=True,
                )

    def reap(self) -> None:
        if self._spawned:
            self._spawned.poll()


@contextmanager
def attach(
    profile: Profile, *, backend: str | None = None, slots: int | None = None, directory: Path
) -> Iterator[NodeSidecar]:
    """Joins this GPU's sidecar, or starts it, without waiting for the model to load.

    The first worker settles the slots. The last to leave waits until the sidecar has gone.
    """
    folder = SidecarFolder(directory.absolute() / _device_name(profile))
    folder.path.mkdir(parents=True, exist_ok=True, mode=0o700)
    record, seat = _join(folder, profile, backend, slots)
    sidecar = NodeSidecar(folder, record)
    try:
        sidecar.ensure()
        yield sidecar
    finally:
        release(seat)
        with _settled(folder):
            sidecar.reap()


def _device_name(profile: Profile) -> str:
    if profile.backend == "cpu":
        return "cpu"
    # A server loads on the first device that it can see.
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
    return "no-gpu" if first in ("", "-1") else f"gpu-{quote(first, safe='')}"


@contextmanager
def _settled(folder: SidecarFolder) -> Iterator[None]:
    """Holds the gate, once no supervisor is on its way out."""
    deadline = time.monotonic() + _DEPARTURE_SECONDS
    while time.monotonic() < deadline:
        with folder.gate():
            if folder.has_workers() or not folder.has_supervisor():
                yield
                return
        time.sleep(_POLL_SECONDS)
    raise SetupError(f"A sidecar that no worker needs does not stop. Its log is {folder.log}.")


def _join(
    folder: SidecarFolder, profile: Profile, backend: str | None, slots: int | None
) -> tuple[Record, BinaryIO]:
    with _settled(folder):
        if folder.has_workers():
            record = folder.read_record()
            _check_serves(record, profile, backend, folder.path.name)
        else:
            launch = plan_launch(
                profile, host=LOOPBACK, port=free_port(), slots=slots, backend=backend
            )
            identity = f"{socket.gethostname()}/{folder.path.name}/{secrets.token_hex(4)}"
            record = Record(identity=identity, model=profile.name, launch=launch)
            folder.write_record(record)
        # Whoever starts a worker may have mended what made the last load fail.
        folder.failure.unlink(missing_ok=True)
        return record, folder.join_workers()


def _check_serves(record: Record, profile: Profile, backend: str | None, device: str) -> None:
    running = record.launch
    if (
        running.served_name != profile.weights
        or running.context_size < profile.context_size
        or (backend and running.backend != choose_backend(profile, backend))
    ):
        raise SetupError(
            f"The sidecar on {device} serves {record.model} with {running.backend} to other "
            f"workers, and cannot serve {profile.name} with {backend or profile.backend} too. Stop "
            "them, choose another GPU with CUDA_VISIBLE_DEVICES, or name a server with --server."
        )
