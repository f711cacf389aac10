"""The life of a decoding process. The parent imports this too, so it loads no decoder itself."""

import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import select
import signal
import socket
import threading
import time
import traceback
from dataclasses import dataclass
from typing import Any, NamedTuple

import psutil

OUT_OF_MEMORY = 86
"""The exit status of a child that passed its memory limit."""

_WATCH_SECONDS = 0.05
_IDLE_LOOK_MILLISECONDS = 1000
_GROWTH_BYTES = 384 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float
    memory_bytes: int
    megapixels: float


class Reply(NamedTuple):
    outcome: Any
    """The operation's result, or the exception that it raised."""
    swollen: bool
    """The process has grown enough to be replaced."""
    cpu_seconds: float
    """Since the process began."""


def serve(descriptor: int) -> None:
    """Reads its limits from the socket, replies once it is warm, and then answers each request."""
    # A signal to the whole group starts the parent's drain, which needs its children.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    _keep_freed_memory()
    channel = socket.socket(fileno=descriptor)
    requests = channel.makefile("rb")
    incoming = select.poll()
    incoming.register(channel, select.POLLIN)
    with contextlib.suppress(EOFError, ConnectionError):
        limits, parent = pickle.load(requests)
        watch = _Watch(limits.memory_bytes, parent)
        renderer = _warm_renderer(limits)
        warm = watch.resident_bytes()
        recycle_at = min(warm + _GROWTH_BYTES, (warm + limits.memory_bytes) // 2)
        outcome = None
        while True:
            reply = Reply(outcome, watch.resident_bytes() > recycle_at, time.process_time())
            channel.sendall(pickle.dumps(reply))
            watch.busy.clear()
            while not incoming.poll(_IDLE_LOOK_MILLISECONDS) and renderer.close_stale():
                pass
            operation, arguments = pickle.load(requests)
            watch.busy.set()
            outcome = _outcome(getattr(renderer, operation), arguments)


def _warm_renderer(limits: Limits) -> Any:
    module = importlib.import_module("pagemill_worker.decoding.sandbox.operations")
    renderer = module.Renderer(limits.megapixels, limits.seconds)
    # Or a page of many words would have the collector walk all the libraries' objects.
    gc.freeze()
    gc.set_threshold(50_000)
    return renderer


def _outcome(operation: Any, arguments: tuple[Any, ...]) -> Any:
    try:
        return operation(*arguments)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except Exception as error:
        error.add_note(f"In the decoding process:\n{traceback.format_exc()}")
        return error


def _keep_freed_memory() -> None:
    """glibc would hand each page's buffers back to the kernel, and fault them in for the next."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


class _Watch:
    """Ends a busy process with its parent, or when it passes the memory limit.

    An rlimit would not do: PDFium answers a refused allocation by leaving the image out of the
    page without a word. An idle process needs no watch, as its socket closes with the parent.
    """

    def __init__(self, memory_bytes: int, parent: int) -> None:
        self._process = psutil.Process()
        self.busy = threading.Event()
        self.busy.set()
        threading.Thread(target=self._run, args=(memory_bytes, parent), daemon=True).start()

    def resident_bytes(self) -> int:
        return int(self._process.memory_info().rss)

    def _run(self, memory_bytes: int, parent: int) -> None:
        while self.busy.wait() and os.getppid() == parent:
            if self.resident_bytes() > memory_bytes:
                os._exit(OUT_OF_MEMORY)
            time.sleep(_WATCH_SECONDS)
        os._exit(1)
