"""The parent's side of decoding: child processes that may crash, hang or swell without harm."""

import atexit
import contextlib
import multiprocessing
import queue
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from typing import Any, cast

import pebble
import structlog

from pagemill_core.blocks import Box
from pagemill_core.errors import CorruptDocument, RenderFailed, SetupError, Unavailable
from pagemill_worker.documents import child
from pagemill_worker.documents.pages import Document, ImageRule, PageImage, RenderedPage

log = structlog.get_logger()

# The children ignore SIGTERM, so Pebble's wait between that and SIGKILL would be time lost.
pebble.CONSTS.term_timeout = 0

_TRIES = 3
_START_SECONDS = 120
_TASKS_PER_CHILD = 5000
_POOL_LOST = (pebble.ProcessExpired, BrokenProcessPool, TimeoutError)


class _Stopped(Exception):
    """The document stopped its child. The message says how, as the end of a sentence."""


class _ChildLost(_Stopped):
    """The child is gone, which may or may not be the document's doing."""


class _Child:
    """One process, in a pool of its own.

    The workers of a Pebble pool share a pipe and its locks. One that is killed while it holds a
    lock, or halfway through a reply, would stall all the others.
    """

    def __init__(self, limits: child.Limits) -> None:
        self._limits = limits
        context = cast(Any, multiprocessing.get_context("spawn"))
        self._pool: Any = pebble.ProcessPool(
            max_workers=1, initializer=child.prepare, initargs=(limits,), context=context
        )
        self._ready = self._pool.schedule(child.warm_up)
        self._running: Future[Any] = self._ready
        self._tasks = 0
        self._swollen = False

    @property
    def fit(self) -> bool:
        return self._pool.active and self._tasks < _TASKS_PER_CHILD and not self._swollen

    def call(self, operation: str, arguments: tuple[Any, ...]) -> Any:
        seconds = self._limits.seconds
        try:
            self._ready.result(_START_SECONDS)
            self._running = self._pool.schedule(child.run, (operation, arguments), timeout=seconds)
        except (*_POOL_LOST, RuntimeError) as error:
            self._pool.stop()
            if getattr(error, "exitcode", None) == child.OUT_OF_MEMORY:
                raise SetupError(
                    f"a decoding process cannot start within {self._limits.memory_bytes >> 20} MiB "
                    "of memory; raise its limit to 512 MiB or more"
                ) from None
            raise Unavailable("no process could be started to decode documents") from error
        self._tasks += 1
        try:
            # Pebble enforces the limit. This later one is for a pool that has itself stalled.
            result, self._swollen = self._running.result(seconds + 5)
        except _POOL_LOST as error:
            self._pool.stop()
            raise self._explain(error) from None
        return result

    def _explain(self, error: Exception) -> Exception:
        status = getattr(error, "exitcode", None)
        if isinstance(error, TimeoutError) and self._running.done():
            return _Stopped(f"took longer than the limit of {self._limits.seconds:g} s")
        if status == child.OUT_OF_MEMORY:
            return _ChildLost(f"needs more than the limit of {self._limits.memory_bytes >> 20} MiB")
        if status and status < 0:
            return _ChildLost(f"crashed the decoder ({signal.strsignal(-status)})")
        return _ChildLost("crashed the decoder")

    def end(self) -> None:
        self._pool.stop()
        self._pool.join()
        for future in (self._ready, self._running):
            if not future.done():
                future.set_exception(BrokenProcessPool())


class Decoder:
    """Opens and renders documents in `processes` children. Any thread may call it.

    Besides the errors that each method names, a file that cannot be read from the disk raises
    OSError, and a decoder that is closed or cannot start a child raises Unavailable.
    """

    def __init__(
        self, processes: int, *, timeout_seconds: float, memory_bytes: int, max_megapixels: float
    ) -> None:
        self._limits = child.Limits(timeout_seconds, memory_bytes, max_megapixels)
        self._lock = threading.Lock()
        self._closed = False
        self._children = [_Child(self._limits) for _ in range(processes)]
        # Last in, first out: the child that has just finished has the document open.
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(processes):
            self._idle.put(slot)
        atexit.register(self.close)

    def count_pages(self, document: Document) -> int:
        """Raises CorruptDocument, PasswordRequired or WrongPassword."""
        try:
            return cast(int, self._call("count_pages", document))
        except _Stopped as cause:
            raise CorruptDocument(f"opening the document {cause}") from None

    def render(
        self,
        document: Document,
        number: int,
        rule: ImageRule,
        *,
        rotation: int | None = None,
        tiles: bool = True,
    ) -> RenderedPage:
        """Draws page `number`, counted from 1, or raises RenderFailed.

        Without a `rotation` the page is turned upright. Without `tiles` there is always exactly
        one image, even of a blank page.
        """
        return cast(RenderedPage, self._draw("render", document, number, rule, rotation, tiles))

    def crop(
        self,
        document: Document,
        number: int,
        rotation: int,
        boxes: Sequence[Box],
        rule: ImageRule,
        *,
        padding_pixels: int = 0,
    ) -> list[PageImage]:
        """Cuts an image for each box from the upright page, or raises RenderFailed.

        `longest_side` and `dpi` set the page's scale; the rest of `rule` applies to each crop.
        """
        arguments = (document, number, rotation, tuple(boxes), rule, padding_pixels)
        return cast(list[PageImage], self._draw("crop", *arguments))

    def close(self) -> None:
        """Ends the children at once. Calls in flight raise Unavailable."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        atexit.unregister(self.close)
        for process in self._children:
            process.end()

    def _draw(self, operation: str, *arguments: Any) -> Any:
        try:
            return self._call(operation, *arguments)
        except _Stopped as cause:
            raise RenderFailed(f"rendering the page {cause}") from None

    def _call(self, operation: str, *arguments: Any) -> Any:
        slot = self._idle.get()
        try:
            for _ in range(_TRIES - 1):
                process = self._fit_child(slot)
                try:
                    return process.call(operation, arguments)
                except (_ChildLost, Unavailable) as cause:
                    log.warning("decoding process lost", cause=str(cause))
            return self._fit_child(slot).call(operation, arguments)
        finally:
            # A replacement warms up while the caller is busy with this page.
            with contextlib.suppress(Unavailable):
                self._fit_child(slot)
            self._idle.put(slot)

    def _fit_child(self, slot: int) -> _Child:
        with self._lock:
            if self._closed:
                raise Unavailable("the decoder is closed")
            current = self._children[slot]
            if not current.fit:
                try:
                    self._children[slot] = _Child(self._limits)
                    threading.Thread(target=current.end, name="end-decoder").start()
                except (OSError, RuntimeError) as error:
                    raise Unavailable(f"no process could be started: {error}") from error
            return self._children[slot]
