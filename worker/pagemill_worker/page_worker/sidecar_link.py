"""The model server that a worker uses: the node's own, or one at a given address."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pagemill_core.addresses import WebTarget
from pagemill_core.errors import SetupError, UrlNotAllowed
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.sidecar.commands import default_slots
from pagemill_worker.sidecar.node import attach

_THIS_HOST = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, slots=True)
class SidecarLink:
    url: str = field(repr=False)
    name: str
    identity: str
    """Workers with the same one divide its slots."""
    slots: int
    is_assumed: bool = False
    """Whether `slots` stands only until the server says otherwise."""
    revive: Callable[[], None] = lambda: None


@contextmanager
def link_sidecar(
    profile: Profile, *, server: str | None, backend: str | None, slots: int | None, cache_dir: Path
) -> Iterator[SidecarLink]:
    if server is None:
        with attach(profile, backend=backend, slots=slots, directory=cache_dir / "sidecars") as own:
            name = f"{own.url} (log: {own.log_path})"
            yield SidecarLink(own.url, name, own.identity, own.slots, revive=own.ensure)
        return
    try:
        target = WebTarget.parse(server)
    except UrlNotAllowed as refusal:
        raise SetupError(f"--server: {refusal.detail}") from None
    host = socket.gethostname() if target.host in _THIS_HOST else target.host
    path = target.path_and_query.rstrip("/").removesuffix("/v1")
    identity = f"{host}:{target.port}{path}"
    assumed = default_slots(profile, backend)
    yield SidecarLink(server, identity, identity, slots or assumed, is_assumed=slots is None)
