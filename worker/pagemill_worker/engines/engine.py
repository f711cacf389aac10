"""What a built-in engine implements, so that `server.serve` can put it behind HTTP."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from pagemill_worker.engines.chat_request import Prompt


@dataclass(frozen=True, slots=True)
class Finish:
    reason: Literal["stop", "length"]
    prompt_tokens: int
    completion_tokens: int


class Engine(Protocol):
    @property
    def context_size(self) -> int:
        """Tokens of prompt and reply together."""

    def generate(self, prompt: Prompt, stop: threading.Event) -> Iterator[str | Finish]:
        """Yields pieces of text as they come, then one `Finish`.

        Runs on a thread of its own, once for each busy slot. `BadPrompt` must be raised before the
        first piece. Once `stop` is set nobody is listening: return soon, with or without `Finish`.
        """
