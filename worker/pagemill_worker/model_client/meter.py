"""What one page cost."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, get_args

Stage = Literal["render", "slot_wait", "inference", "judge"]


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int = 0
    completion_tokens: int = 0
    inference_seconds: float = 0.0


class Meter:
    """Sums over a page's requests, failed and concurrent ones included."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._prompt_tokens = 0
        self._completion_tokens = 0
        self.stage_seconds: dict[Stage, float] = dict.fromkeys(get_args(Stage), 0.0)

    @property
    def usage(self) -> Usage:
        return Usage(self._prompt_tokens, self._completion_tokens, self.stage_seconds["inference"])

    def add_tokens(self, prompt: int, completion: int) -> None:
        with self._lock:
            self._prompt_tokens += prompt
            self._completion_tokens += completion

    def add_seconds(self, stage: Stage, seconds: float) -> None:
        with self._lock:
            self.stage_seconds[stage] += seconds

    @contextmanager
    def timing(self, stage: Stage) -> Iterator[None]:
        started_at = time.monotonic()
        try:
            yield
        finally:
            self.add_seconds(stage, time.monotonic() - started_at)
