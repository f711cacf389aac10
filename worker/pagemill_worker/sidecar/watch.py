"""Tells a server that has hung from one that is loading, idle or merely slow."""

import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import structlog

from pagemill_worker.model_client import chat
from pagemill_worker.model_client.errors import ServerDown
from pagemill_worker.model_client.transport import Transport
from pagemill_worker.sidecar.launch import Launch
from pagemill_worker.sidecar.process import ServerProcess

log = structlog.get_logger()

_PROGRESS_COUNTERS = re.compile(
    rb"^(?:vllm:prompt_tokens_total|vllm:generation_tokens_total|llamacpp:n_decode_total).*", re.M
)
_IDLE_CPU_SHARE = 0.02
_LOADING_POLL_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class Patience:
    """How long a server may go without a sign of life."""

    idle_seconds: float = 60
    """While it uses no CPU, as when it is frozen or deadlocked."""
    busy_seconds: float = 600
    """While it uses CPU. A wait for a dead GPU spins, and looks just like one very long step."""


class Watch:
    """Probes one run of a server from a thread, until it hangs or `close` is called."""

    def __init__(
        self, launch: Launch, process: ServerProcess, transport: Transport, patience: Patience
    ) -> None:
        self._launch, self._process = launch, process
        self._transport, self._patience = transport, patience
        self.ready_at: float | None = None
        self.hang: str | None = None
        self._progress: list[bytes] = []
        self._probe_seconds = patience.idle_seconds / 4
        self._asking: threading.Thread | None = None
        self._answered = threading.Event()
        self._closed = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._transport.close()

    def _run(self) -> None:
        self.hang = self._watch_load() or self._watch_service()

    def _watch_load(self) -> str | None:
        """A load may take any time, as long as the server logs or computes now and then."""
        meter = _CpuMeter(self._process)
        while not self._closed.wait(_LOADING_POLL_SECONDS):
            if self._get("/health") is not None:
                self._check_version()
                self.ready_at = time.monotonic()
                log.info("sidecar_ready", url=self._launch.url, slots=self._launch.serving.slots)
                break
            if meter.seconds > self._patience.busy_seconds:
                if meter.stayed_idle() and self._process.last_output_at < meter.started_at:
                    return "its load has stalled"
                meter = _CpuMeter(self._process)
        return None

    def _check_version(self) -> None:
        """Some releases of vLLM load a model and then garble its replies."""
        known_good = self._launch.known_good_version
        found = known_good and re.search(rb"\d+\.\d+\.\d+", self._get("/version") or b"")
        if found and (version := found[0].decode()) != known_good:
            log.warning("sidecar_version_untried", version=version, known_good=known_good)

    def _watch_service(self) -> str | None:
        while not self._closed.wait(self._probe_seconds):
            if not self._shows_life() and (hang := self._watch_silence()):
                return hang
        return None

    def _watch_silence(self) -> str | None:
        began = time.monotonic()
        meter = _CpuMeter(self._process)
        while not self._closed.wait(self._probe_seconds) and not self._shows_life():
            silence = time.monotonic() - began
            if silence > self._patience.busy_seconds:
                return f"it has made no progress for {silence:.0f} s"
            if meter.seconds > self._patience.idle_seconds:
                if meter.stayed_idle():
                    return f"it has neither answered nor computed for {meter.seconds:.0f} s"
                meter = _CpuMeter(self._process)
        return None

    def _shows_life(self) -> bool:
        # /health is answered by the web server, which outlasts an engine that is stuck.
        is_healthy = self._get("/health") is not None
        return is_healthy and (self._made_progress() or self._engine_answers())

    def _made_progress(self) -> bool:
        if (metrics := self._get("/metrics")) is None:
            return False
        earlier, self._progress = self._progress, _PROGRESS_COUNTERS.findall(metrics)
        return self._progress != earlier

    def _engine_answers(self) -> bool:
        """Still counters mean idle or stuck, and a request for one token shows which.

        The request stays open from probe to probe, so as to keep its place behind slow pages.
        """
        if not (self._asking and self._asking.is_alive()) and not self._answered.is_set():
            self._asking = threading.Thread(target=self._ask_for_a_token, daemon=True)
            self._asking.start()
        if not self._answered.wait(self._probe_seconds):
            return False
        self._answered.clear()
        return True

    def _ask_for_a_token(self) -> None:
        question = chat.one_token_request(self._launch.served_name)
        with suppress(ServerDown):
            self._transport.probe(chat.PATH, self._patience.busy_seconds, question)
            self._answered.set()

    def _get(self, path: str) -> bytes | None:
        try:
            status, body = self._transport.probe(path, self._probe_seconds)
        except ServerDown:
            return None
        return body if status < 400 else None


class _CpuMeter:
    def __init__(self, process: ServerProcess) -> None:
        self.started_at = time.monotonic()
        self._process = process
        self._cpu_at_start = process.cpu_seconds()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started_at

    def stayed_idle(self) -> bool:
        return self._process.cpu_seconds() - self._cpu_at_start < _IDLE_CPU_SHARE * self.seconds
