"""CPU seconds by process, as the kernel counts them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil


def own_seconds(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def descendants_seconds(pid: int) -> float:
    """Those that have ended are included: the kernel adds them to their parent's account."""
    process = psutil.Process(pid)
    times = process.cpu_times()
    seconds = times.children_user + times.children_system
    for descendant in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(descendant.cpu_times()[:4])
    return seconds


class Account:
    """The wall time of each round, and the CPU that all rounds cost."""

    def __init__(self, read_cpu: Callable[[], dict[str, float]]) -> None:
        self._read_cpu = read_cpu
        self.seconds: list[float] = []
        self.cpu: Counter[str] = Counter()

    @contextmanager
    def round(self) -> Iterator[None]:
        self.cpu.subtract(self._read_cpu())
        began = time.monotonic()
        yield
        self.seconds.append(time.monotonic() - began)
        self.cpu.update(self._read_cpu())

    @property
    def host_seconds(self) -> float:
        """The CPU without the simulator's, which stands for a GPU."""
        return self.cpu.total() - self.cpu["simulator"]

    def describe_cpu(self, pages_a_round: int) -> str:
        to_ms = 1000 / (pages_a_round * len(self.seconds))
        parts = ", ".join(f"{name} {seconds * to_ms:.1f}" for name, seconds in self.cpu.items())
        cores = self.cpu.total() / sum(self.seconds)
        return f"{self.cpu.total() * to_ms:.1f} ms of CPU a page, {cores:.2f} cores busy ({parts})"
