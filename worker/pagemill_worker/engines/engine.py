"""What a built-in engine implements, so that `server.serve` can put it behind HTTP."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from PIL.Image import Image


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    parts: tuple[str | Image, ...]
    """Text and decoded RGB images, in the client's order."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    messages: tuple[Message, ...]
    max_tokens: int | None = None
    """None allows what is left of the context."""
    temperature: float | None = None
    top_p: float | None = None
    repetition_penalty: float | None = None
    skip_special_tokens: bool = True
    response_format: str | None = None

    @property
    def images(self) -> list[Image]:
        return [p for message in self.messages for p in message.parts if isinstance(p, Image)]


@dataclass(frozen=True, slots=True)
class Finish:
    reason: Literal["stop", "length"]
    prompt_tokens: int
    completion_tokens: int


class BadPrompt(Exception):
    """The request is at fault: the client gets this message with status 400."""

    def __init__(self, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter


class Engine(Protocol):
    @property
    def context_size(self) -> int:
        """Tokens of prompt and reply together."""

    def generate(self, prompt: Prompt, stop: threading.Event) -> Iterator[str | Finish]:
        """Yields pieces of text as they come, then one `Finish`.

        Runs on a thread of its own, once for each busy slot. `BadPrompt` must be raised before the
        first piece. Once `stop` is set nobody is listening: return soon, with or without `Finish`.
        """
