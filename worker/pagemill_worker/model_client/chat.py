"""The chat completion format: a request's body, and its reply, streamed or whole."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.client import HTTPResponse
from typing import Any

import pybase64

from pagemill_worker.decoding.interface import PageImage
from pagemill_worker.model_client.errors import ServerCrashed

PATH = "/v1/chat/completions"
BATCH_BYTES = 3 * 1024
"""About 8 events, which from vLLM hold 250 tokens."""
WATCH_EVERY_CHARACTERS = 500
LONGEST_ERROR_BYTES = 64 * 1024
LONGEST_REPLY_BYTES = 64 * 1024 * 1024
"""Far beyond any context, streamed; it ends a server that ignores `max_tokens`."""
ABANDONED = "abandoned"
"""The finish reason of a reply that the caller's watcher stopped."""

_EVENT = re.compile(rb"\ndata: ?(.+)")
_IMAGE_GOES_HERE = '"url": null'


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatRequest:
    model: str
    image: PageImage
    prompt: str | None
    prompt_first: bool
    max_tokens: int | None
    """None leaves the reply all of the context that remains."""
    temperature: float
    top_p: float | None
    fields: Mapping[str, Any]
    wants_logprobs: bool = False

    def body(self) -> bytes:
        """JSON, into which the image is put afterwards, so that it is not scanned for escapes."""
        content: list[dict[str, Any]] = [{"type": "image_url", "image_url": {"url": None}}]
        if self.prompt:
            content.insert(0 if self.prompt_first else 1, {"type": "text", "text": self.prompt})
        sampling = {
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
        }
        document = {
            "model": self.model,
            "messages": [{"role": "user", "content": content}],
            "stream": True,
            "stream_options": {"include_usage": True},
            # With no alternative asked for, llama.cpp sends not even the chosen token's.
            **({"logprobs": True, "top_logprobs": 1} if self.wants_logprobs else {}),
            **self.fields,
            **{name: value for name, value in sampling.items() if value is not None},
        }
        # Quotes inside a string are escaped, so no prompt can pass for the marker.
        before, _, after = json.dumps(document).partition(_IMAGE_GOES_HERE)
        opening = f'{before}"url": "data:{self.image.media_type};base64,'.encode()
        return b"".join((opening, pybase64.b64encode(self.image.data), f'"{after}'.encode()))


@dataclass(frozen=True, slots=True, kw_only=True)
class TextRequest:
    """For a reply that the server holds to a JSON Schema."""

    model: str
    instructions: str
    text: str = field(repr=False)
    schema: Mapping[str, Any]
    max_tokens: int | None
    temperature: float
    fields: Mapping[str, Any]

    def body(self) -> bytes:
        asked = {"name": "fields", "schema": self.schema}
        document = {
            "model": self.model,
            "messages": [
                {"role": "system", "content": self.instructions},
                {"role": "user", "content": self.text},
            ],
            "stream": True,
            "stream_options": {"include_usage": True},
            **self.fields,
            "response_format": {"type": "json_schema", "json_schema": asked},
            "temperature": self.temperature,
            **({"max_tokens": self.max_tokens} if self.max_tokens else {}),
        }
        return json.dumps(document).encode()


def one_token_request(model: str) -> dict[str, Any]:
    """The least that shows whether a server's engine runs."""
    return {"model": model, "messages": [{"role": "user", "content": "."}], "max_tokens": 1}


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = field(repr=False)
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    tokens: tuple[tuple[str, float], ...] = field(default=(), repr=False)
    """Each with its log-probability, if those were asked for and the server has them."""


class ErrorReply(Exception):
    """An error status, or an error event in a stream. `message` may quote the document."""

    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(status)
        self.status = status
        self.message = message


def read_reply(
    response: HTTPResponse, is_hopeless: Callable[[str], bool] | None, on_events: Callable[[], None]
) -> Reply:
    """Reads to the end, or until `is_hopeless` says so of the text so far."""
    collector = _Collector(on_events)
    try:
        if response.status != 200:
            document = json.loads(response.read(LONGEST_ERROR_BYTES))
            raise ErrorReply(response.status, _message_of(document))
        if "event-stream" in response.getheader("Content-Type", ""):
            _read_stream(response, collector, is_hopeless)
        else:
            collector.add([response.read()], "message")
        return collector.reply()
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ErrorReply(response.status) from error


class _Collector:
    def __init__(self, on_events: Callable[[], None]) -> None:
        self._on_events = on_events
        self.text = ""
        self.finish_reason: str | None = None
        self._pieces = 0
        self._tokens: list[tuple[str, float]] = []
        self._usage: dict[str, Any] = {}

    def add(self, events: list[bytes], key: str) -> None:
        self._on_events()
        pieces = []
        for event in json.loads((b"[%b]" % b",".join(events)).decode(errors="replace")):
            if error := event.get("error"):
                code = error.get("code") if isinstance(error, dict) else None
                raise ErrorReply(code if isinstance(code, int) else 500, _message_of(event))
            for choice in event.get("choices") or ():
                if piece := (choice.get(key) or {}).get("content"):
                    pieces.append(piece)
                for token in (choice.get("logprobs") or {}).get("content") or ():
                    if token["logprob"] is not None:
                        self._tokens.append((str(token["token"]), float(token["logprob"])))
                self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self._usage = event.get("usage") or self._usage
        self._pieces += len(pieces)
        self.text += "".join(pieces)

    def reply(self) -> Reply:
        if not isinstance(self.finish_reason, str):
            raise ValueError("no finish reason")
        # Neither half a surrogate pair nor NUL can be stored.
        text = self.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return Reply(
            text.replace("\0", ""),
            self.finish_reason,
            int(self._usage.get("prompt_tokens") or 0),
            # An abandoned stream may have told no usage; a piece is then about one token.
            int(self._usage.get("completion_tokens") or self._pieces),
            tuple(self._tokens),
        )


def _read_stream(
    response: HTTPResponse, collector: _Collector, is_hopeless: Callable[[str], bool] | None
) -> None:
    unfinished_line, received, watched, done = b"\n", 0, 0, False
    while not response.isclosed():
        batch = response.read(BATCH_BYTES)
        received += len(batch)
        lines = unfinished_line + batch
        end = len(lines) if response.isclosed() else lines.rfind(b"\n")
        events, unfinished_line = _EVENT.findall(lines, 0, end), lines[end:]
        if events and events[-1].startswith(b"[DONE]"):
            done = bool(events.pop())
        elif response.isclosed() and events and not lines.endswith((b"\n", b"}")):
            events.pop()  # The stream ended in the middle of it.
        collector.add(events, "delta")
        if collector.finish_reason is not None:
            continue
        if received > LONGEST_REPLY_BYTES:
            collector.finish_reason = "length"
            return
        if is_hopeless and len(collector.text) - watched >= WATCH_EVERY_CHARACTERS:
            watched = len(collector.text)
            if is_hopeless(collector.text):
                collector.finish_reason = ABANDONED
                return
    if collector.finish_reason is None and not done:
        raise ServerCrashed("The model server ended its reply early.")


def _message_of(document: dict[str, Any]) -> str:
    error = document.get("error") or document.get("detail") or document
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) else ""
