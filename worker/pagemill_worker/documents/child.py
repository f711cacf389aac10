"""The life of a decoding process. The parent imports this too, so it loads no decoder itself."""

import ctypes
import importlib
import multiprocessing
import os
import signal
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import psutil

OUT_OF_MEMORY = 86
"""The exit status of a child that passed its memory limit."""

_WATCH_SECONDS = 0.05
_GROWTH_BYTES = 384 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float
    memory_bytes: int
    megapixels: float


_limits: Limits
_recycle_at_bytes: int


def prepare(limits: Limits) -> None:
    global _limits
    _limits = limits
    # A signal to the whole group starts the parent's drain, which needs its children.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Parallelism comes from the number of children.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    _keep_freed_memory()
    threading.Thread(target=_watch, daemon=True).start()


def warm_up() -> None:
    global _recycle_at_bytes
    _renderer()
    warm = _resident_bytes()
    _recycle_at_bytes = min(warm + _GROWTH_BYTES, (warm + _limits.memory_bytes) // 2)


def run(operation: str, arguments: tuple[Any, ...]) -> tuple[Any, bool]:
    """Returns the operation's result, and whether this process has grown enough to be replaced."""
    try:
        result = getattr(_renderer(), operation)(*arguments)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    return result, _resident_bytes() > _recycle_at_bytes


def _keep_freed_memory() -> None:
    """glibc would hand each page's buffers back to the kernel, and fault them in for the next."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


@cache
def _renderer() -> Any:
    module = importlib.import_module("pagemill_worker.documents.renderer")
    return module.Renderer(_limits.megapixels)


@cache
def _this_process() -> psutil.Process:
    return psutil.Process()


def _resident_bytes() -> int:
    return int(_this_process().memory_info().rss)


def _watch() -> None:
    """Ends this process with its parent, or when it passes the memory limit.

    An rlimit would not do: PDFium answers a refused allocation by leaving the image out of the
    page without a word.
    """
    parent = multiprocessing.parent_process()
    assert parent is not None
    while parent.is_alive():
        if _resident_bytes() > _limits.memory_bytes:
            os._exit(OUT_OF_MEMORY)
        parent.join(_WATCH_SECONDS)
    os._exit(1)
