"""The parent's side of decoding: child processes that may crash, hang or swell without harm."""

import atexit
import contextlib
import os
import pickle
import queue
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import psutil
import structlog

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_core.document.page import Finding
from pagemill_core.errors import (
    CorruptDocument,
    ExportFailed,
    RenderFailed,
    SetupError,
    Unavailable,
)
from pagemill_worker.decoding.interface import (
    CloseLook,
    Document,
    ImageRule,
    NativeReading,
    OwnReading,
    OwnTextRule,
    PageImage,
    RenderedPage,
    Survey,
)
from pagemill_worker.decoding.sandbox import child

log = structlog.get_logger()

_TRIES = 3
_START_SECONDS = 120
_TASKS_PER_CHILD = 5000
_FAIR_SHARE = 0.5  # of the time limit; a child with less CPU time was asleep, frozen or starved
_SERVE = f"import sys, {child.__name__} as child; child.serve(int(sys.argv[1]))"
# Parallelism comes from the number of children.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
# ValueError: another thread has closed the decoder.
_CHANNEL_LOST = (OSError, EOFError, ValueError, pickle.UnpicklingError)


class _Stopped(Exception):
    """The document stopped its child. The message says how, as the end of a sentence."""


class _ChildLost(_Stopped):
    """The child is gone, which may or may not be the document's doing."""


class _Child:
    """One process, which the calling thread asks over a socket of its own.

    The workers of a pool share a pipe and its locks, so one that is killed halfway through a reply
    stalls the others; and a pool's threads cost more than a small page does.
    """

    def __init__(self, limits: child.Limits) -> None:
        self._limits = limits
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._channel.sendall(pickle.dumps((limits, os.getpid())))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD,
            )
        self._replies = self._channel.makefile("rb")
        self._last: child.Reply | None = None
        self._tasks = 0

    @property
    def fit(self) -> bool:
        worn = self._tasks >= _TASKS_PER_CHILD or (self._last is not None and self._last.swollen)
        return self._process.returncode is None and not worn

    def call(self, operation: str, arguments: tuple[Any, ...], seconds: float | None) -> Any:
        seconds = seconds or self._limits.seconds
        before = self._last or self._await_start()
        self._tasks += 1
        try:
            self._channel.sendall(pickle.dumps((operation, arguments)))
            self._last = self._receive(seconds)
        except TimeoutError:
            raise self._explain_delay(before, seconds) from None
        except _CHANNEL_LOST:
            raise self._explain_death() from None
        except BaseException:
            self._end()  # or its late reply would be taken for the next caller's
            raise
        if isinstance(self._last.outcome, Exception):
            raise self._last.outcome
        return self._last.outcome

    def close(self) -> None:
        self._end()
        self._replies.close()
        self._channel.close()

    def _end(self) -> int:
        """Returns the exit status. A call in flight meets the end of its socket."""
        self._process.kill()
        return self._process.wait()

    def _receive(self, seconds: float) -> child.Reply:
        self._channel.settimeout(seconds)
        return cast(child.Reply, pickle.load(self._replies))

    def _await_start(self) -> child.Reply:
        try:
            return self._receive(_START_SECONDS)
        except _CHANNEL_LOST as error:
            if self._end() == child.OUT_OF_MEMORY:
                raise SetupError(
                    f"a decoding process cannot start within {self._limits.memory_bytes >> 20} MiB "
                    "of memory; raise its limit to 512 MiB or more"
                ) from None
            raise Unavailable("no process could be started to decode documents") from error

    def _explain_delay(self, before: child.Reply, seconds: float) -> _Stopped:
        worked = 0.0
        with contextlib.suppress(psutil.Error):
            times = psutil.Process(self._process.pid).cpu_times()
            worked = times.user + times.system - before.cpu_seconds
        self._end()
        kind = _Stopped if worked >= _FAIR_SHARE * seconds else _ChildLost
        return kind(f"took longer than the limit of {seconds:g} s")

    def _explain_death(self) -> _ChildLost:
        status = self._end()
        if status == child.OUT_OF_MEMORY:
            return _ChildLost(f"needs more than the limit of {self._limits.memory_bytes >> 20} MiB")
        if status < 0:
            return _ChildLost(f"crashed the decoder ({signal.strsignal(-status)})")
        return _ChildLost("crashed the decoder")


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

    def survey(self, document: Document) -> Survey:
        """Raises the JobError or UnsupportedType that says why it cannot be opened."""
        try:
            return cast(Survey, self._call("survey", document))
        except _Stopped as cause:
            raise CorruptDocument(f"opening the document {cause}") from None

    def read_native(
        self,
        document: Document,
        number: int,
        pictures: Mapping[int, tuple[Block, ...]],
        keeps_figures: bool,
        languages: Sequence[str] = (),
    ) -> NativeReading | None:
        """None for a page that has an image. `pictures` are read already. Raises RenderFailed."""
        arguments = (document, number, dict(pictures), keeps_figures, languages)
        return cast(NativeReading | None, self._draw("read_native", *arguments))

    def write_pdf(
        self, document: Document, plan: Path, target: Path, seconds: float
    ) -> list[Finding]:
        """Takes a file of pickled `PageToExport`s. Raises a PagemillError that is no outage."""
        try:
            arguments = (document, plan, target)
            return cast(list[Finding], self._call("write_pdf", *arguments, seconds=seconds))
        except _Stopped as cause:
            raise ExportFailed(f"writing the PDF {cause}; export fewer pages at a time") from None

    def render(
        self,
        document: Document,
        number: int,
        rule: ImageRule,
        *,
        rotation: int | None = None,
        tiles: bool = True,
        sample: bool = False,
    ) -> RenderedPage:
        """Draws page `number`, counted from 1, or raises RenderFailed.

        Without a `rotation` the page is turned upright. Without `tiles` there is always exactly
        one image, even of a blank page. With `sample` the second reader reads a few stretches.
        """
        arguments = (document, number, rule, rotation, tiles, sample)
        return cast(RenderedPage, self._draw("render", *arguments))

    def shows_writing(
        self, document: Document, number: int, rule: ImageRule, rotation: int = 0
    ) -> bool:
        """Whether an empty reading of the page would be wrong. Raises RenderFailed."""
        return cast(bool, self._draw("shows_writing", document, number, rule, rotation))

    def read_own_text(
        self, document: Document, number: int, rule: OwnTextRule
    ) -> OwnReading | None:
        """None where the model should read the page. Raises RenderFailed."""
        return cast(OwnReading | None, self._draw("read_own_text", document, number, rule))

    def read_lines(
        self,
        document: Document,
        number: int,
        rotation: int,
        known: Sequence[Box] = (),
        languages: Sequence[str] = (),
    ) -> tuple[Line, ...]:
        """Reads every line of the upright page outside `known`, or raises RenderFailed."""
        arguments = (document, number, rotation, known, languages)
        return cast(tuple[Line, ...], self._draw("read_lines", *arguments))

    def read_words(
        self, document: Document, number: int, rotation: int, boxes: Sequence[Box]
    ) -> tuple[CloseLook, ...]:
        """Reads the word in each box of the upright page, or raises RenderFailed."""
        return cast(
            tuple[CloseLook, ...], self._draw("read_words", document, number, rotation, boxes)
        )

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
            process.close()

    def _draw(self, operation: str, *arguments: Any) -> Any:
        try:
            return self._call(operation, *arguments)
        except _Stopped as cause:
            raise RenderFailed(f"rendering the page {cause}") from None

    def _call(self, operation: str, *arguments: Any, seconds: float | None = None) -> Any:
        slot = self._idle.get()
        try:
            for _ in range(_TRIES - 1):
                process = self._fit_child(slot)
                try:
                    return process.call(operation, arguments, seconds)
                except (_ChildLost, Unavailable) as cause:
                    log.warning("decoding process lost", cause=str(cause))
            return self._fit_child(slot).call(operation, arguments, seconds)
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
                except OSError as error:
                    raise Unavailable(f"no process could be started: {error}") from error
                current.close()
            return self._children[slot]
