"""What is done to the parts, and when."""

import itertools
import random
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from bench.chaos.cluster import Cluster, kind_of
from pagemill_cli.stack.child import Child
from pagemill_core.ledger.fleet.servers import quarantined_servers
from pagemill_core.postgres.database import DatabaseUnavailable
from tests.support.damage import DAMAGES
from tests.support.disks import fill
from tests.support.sicknesses import SICKNESSES

ACTIONS = ("kill", "stop", "freeze", "freeze past lease")
# Redis keeps nothing on disk, so each restart wipes it too. This wipes it under live connections.
WIPE = "wipe"
FILL, REMOVE, DAMAGE = STORE_ACTIONS = ("fill disk", "remove objects", "damage objects")
SHARE_IN_PAIRS = 0.2
QUIET_SECONDS = 8
# Uvicorn, having shut down in order, ends by the signal that asked it to.
_ORDERLY_STATUSES = {"api": (0, 128 + signal.SIGTERM), "worker": (0,), "coordinator": (0,)}


@dataclass(frozen=True, slots=True)
class Fault:
    part: str
    action: str
    after_pages: int
    """It strikes once the model has seen this many, so it always meets work in progress."""
    seconds: float
    """For which the part stays frozen or full, or away before its restart begins."""


def fault_kinds(parts: Sequence[str]) -> list[tuple[str, str]]:
    return [
        *itertools.product(dict.fromkeys(map(kind_of, parts)), ACTIONS),
        ("redis", WIPE),
        *itertools.product(["model"], SICKNESSES),
        *itertools.product(["s3"], STORE_ACTIONS),
    ]


def plan_faults(
    chance: random.Random, parts: Sequence[str], *, count: int, pages: int, lease_seconds: float
) -> list[Fault]:
    """Every kind comes once before any comes again. Some strike together with the one before."""
    kinds = fault_kinds(parts)
    rounds = (chance.sample(kinds, len(kinds)) for _ in itertools.count())
    faults: list[Fault] = []
    for kind, action in itertools.islice(itertools.chain.from_iterable(rounds), count):
        after_pages = pages * (len(faults) + 1) // (count + 1)
        if faults and chance.random() < SHARE_IN_PAIRS:
            after_pages = faults[-1].after_pages
        seconds = chance.uniform(0.1, lease_seconds / 3)
        if action in ("freeze past lease", FILL):
            seconds += lease_seconds + 1.5
        part = chance.choice([name for name in parts if kind_of(name) == kind])
        faults.append(Fault(part, action, after_pages, seconds))
    return faults


def inflict(cluster: Cluster, fault: Fault) -> None:
    """Returns when the part is back."""
    part = cluster.parts[fault.part]
    if fault.action == WIPE:
        cluster.deployment.redis.flushall()
    elif fault.action in SICKNESSES:
        _sicken(cluster, fault)
    elif fault.action == FILL:
        ballast = fill(cluster.disk, leaving=0)
        time.sleep(fault.seconds)
        ballast.unlink()
    elif fault.action in (REMOVE, DAMAGE):
        ways = [way for way in DAMAGES if (way == "missing") == (fault.action == REMOVE)]
        cluster.losses.inflict(cluster.deployment, ways)
    elif fault.action.startswith("freeze"):
        _freeze(part, fault.seconds)
    else:
        if fault.action == "stop":
            _stop_in_order(part)
        part.kill()
        time.sleep(fault.seconds)
        part.start()


def _sicken(cluster: Cluster, fault: Fault) -> None:
    """Until it is quarantined, or no page moves any more: other faults may keep work from it."""
    chart, port = cluster.charts[fault.part], cluster.model_ports[fault.part]
    chart.write_text(fault.action)
    size, grew_at = 0, time.monotonic()
    while time.monotonic() < grew_at + QUIET_SECONDS:
        with suppress(DatabaseUnavailable):
            sick = quarantined_servers(cluster.deployment.database)
            if any(server.sidecar.endswith(f":{port}") for server in sick):
                cluster.quarantines.append(fault.action)
                break
        if size < (size := cluster.journal.path.stat().st_size):
            grew_at = time.monotonic()
        time.sleep(0.2)
    chart.write_text("")


def _freeze(part: Child, seconds: float) -> None:
    """With its children, as when a whole machine stalls."""
    parent = psutil.Process(part.pid)
    parent.suspend()
    children = parent.children(recursive=True)
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.suspend()
    time.sleep(seconds)
    for process in (*children, parent):
        with suppress(psutil.NoSuchProcess):
            process.resume()


def _stop_in_order(part: Child) -> None:
    part.ask_to_stop()
    deadline = time.monotonic() + part.stop_seconds
    while (status := part.exit_status()) is None and time.monotonic() < deadline:
        time.sleep(0.02)
    if (orderly := _ORDERLY_STATUSES.get(kind_of(part.name))) and status not in orderly:
        raise part.failure(f"answered SIGTERM with the status {status}")
