"""What one page cost."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from pagemill_core.resources import Usage

Stage = Literal["render", "slot_wait", "inference", "judge"]


class Meter:
    """Sums over a page's requests, failed and concurrent ones included."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tokens = Counter[str]()
        self.stage_seconds: dict[Stage, float] = dict.fromkeys(get_args(Stage), 0.0)

    @property
    def usage(self) -> Usage:
        return Usage(**self._tokens, inference_seconds=self.stage_seconds["inference"])

    def add_tokens(self, prompt: int, completion: int) -> None:
        with self._lock:
            self._tokens.update(prompt_tokens=prompt, completion_tokens=completion)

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
