"""A process that answers as vLLM does, with slots, a queue and a clock in place of a model.

It reads a line of JSON with the text of each image that it is to know, prints its sidecars' ports,
and ends when its standard input closes. Beside vLLM's routes, `GET /report` describes the requests
to all its sidecars, and `DELETE /report` forgets them.
"""

import asyncio
import json
import random
import sys
import time
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cache, partial
from http import HTTPStatus
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any

import httptools
import uvloop

from bench.speed.occupancy import Visit, measure
from bench.speed.replies import fingerprint, make_replies, tokens_of
from tests.support.model_server_dialects import DIALECTS

VLLM = DIALECTS["vllm"]
CONTEXT_SIZE = 32_768
LOG_PROBABILITY = -0.0123456789
PREFILL_SHARE = 0.1
"""Of a mean page's time. The rest is spent evenly on the tokens."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Hardware:
    """The defaults are an instant server."""

    sidecars: int = 1
    slots: int = 32
    seconds: float = 0
    """The mean time for which a page holds its slot."""
    preparation: float = 0
    """Seconds for an image before it can take a slot. A sidecar prepares one at a time."""
    tokens: int = 1000
    """The mean length of the reply to an image that the simulator does not know."""


class Model:
    """What the sidecars share. Replies are encoded once, to leave the CPU to the clients."""

    def __init__(self, name: str, hardware: Hardware, texts: dict[str, str], seed: int = 1) -> None:
        self.name, self.hardware = name, hardware
        self.visits: list[Visit] = []
        self.arrivals: list[float] = []
        self.in_flight = 0
        self.streamed: Counter[str] = Counter()
        """Pagemill's replies, as `faithful` or `invented`. The baseline does not stream."""
        self._known = {image: tokens_of(text) for image, text in texts.items()}
        self._replies = make_replies(hardware.tokens, seed)
        self._prefill = hardware.seconds * PREFILL_SHARE
        mean_tokens = fmean(map(len, self._known.values() or self._replies))
        self._per_token = (hardware.seconds - self._prefill) / mean_tokens
        self._chance = random.Random(seed)
        self._deck: list[tuple[str, ...]] = []
        self._timetable = cache(self._encode)

    def answer(self, request: dict[str, Any], image: str) -> list[tuple[float, bytes]]:
        """The pieces of an HTTP reply, each with its seconds after the slot was taken."""
        self._deck = self._deck or self._chance.sample(self._replies, len(self._replies))
        if request.get("stream"):
            self.streamed["faithful" if image in self._known else "invented"] += 1
        options = request.get("stream_options") or {}
        return self._timetable(
            self._known.get(image) or self._deck.pop(),
            request.get("stream_interval", 1) if request.get("stream") else None,
            bool(options.get("include_usage")),
            bool(options.get("continuous_usage_stats")),
            bool(request.get("logprobs")),
        )

    def report(self) -> dict[str, Any]:
        occupancy = measure(self.visits, self.hardware.sidecars * self.hardware.slots)
        return {
            "arrivals": self.arrivals,
            "in_flight": self.in_flight,
            "streamed": self.streamed,
            "occupancy": occupancy and asdict(occupancy),
        }

    def _encode(
        self,
        tokens: tuple[str, ...],
        interval: int | None,
        final_usage: bool,
        running_usage: bool,
        logprobs: bool,
    ) -> list[tuple[float, bytes]]:
        end = self._prefill + self._per_token * len(tokens)
        if interval is None:
            return [(end, _whole(200, VLLM.completion(self.name, tokens, "stop")))]

        def event(delta: dict[str, str], sent: int, count: int) -> bytes:
            chunk = VLLM.chunk(self.name, delta, "stop" if count == len(tokens) else None)
            if logprobs and count:
                chunk["choices"][0]["logprobs"] = {
                    "content": list(map(_scored, tokens[sent:count]))
                }
            if running_usage:
                chunk["usage"] = VLLM.usage_chunk(self.name, tokens[:count])["usage"]
            return _event(_compact(chunk))

        head = _head(200, f"content-type: {VLLM.stream_type}", "transfer-encoding: chunked")
        pieces = [(0.0, head), (self._prefill, event(VLLM.first_delta, 0, 0))]
        # vLLM sends the first token at once, whatever the interval.
        counts = [0, *range(1, len(tokens), interval), len(tokens)]
        for sent, count in pairwise(counts):
            text = "".join(tokens[sent:count])
            pieces.append(
                (self._prefill + self._per_token * count, event({"content": text}, sent, count))
            )
        if final_usage:
            pieces.append((end, _event(_compact(VLLM.usage_chunk(self.name, tokens)))))
        pieces.append((end, _event("[DONE]") + b"0\r\n\r\n"))
        moments = groupby(pieces, key=lambda piece: piece[0])
        return [(due, b"".join(data for _, data in together)) for due, together in moments]


class Connection(asyncio.Protocol):
    def __init__(self, model: Model, slots: asyncio.Semaphore, preparer: asyncio.Lock) -> None:
        self._model, self._slots, self._preparer = model, slots, preparer
        self._parser = httptools.HttpRequestParser(self)
        self._path = b""
        self._body: list[bytes] = []
        self._generation: asyncio.Task[None] | None = None

    def connection_made(self, transport: Any) -> None:
        self._write = transport.write

    def connection_lost(self, error: Exception | None) -> None:
        if self._generation:
            self._generation.cancel()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_body(self, part: bytes) -> None:
        self._body.append(part)

    def on_message_complete(self) -> None:
        model, path, body = self._model, self._path, b"".join(self._body)
        self._path, self._body = b"", []
        match self._parser.get_method(), path:
            case b"POST", b"/v1/chat/completions":
                self._generation = asyncio.create_task(self._generate(*_taken_apart(body)))
            case b"GET", b"/health":
                self._write(_head(200, "content-length: 0"))
            case b"GET", b"/v1/models":
                label = f"pagemill-{model.hardware.slots}-slots-0"
                self._write(_whole(200, VLLM.models(model.name, CONTEXT_SIZE, label)))
            case b"GET", b"/report":
                self._write(_whole(200, model.report()))
            case b"DELETE", b"/report":
                model.visits, model.arrivals, model.streamed = [], [], Counter()
                self._write(_whole(200, {}))
            case _:
                self._write(_whole(404, {"detail": "Not Found"}))

    async def _generate(self, request: dict[str, Any], image: str) -> None:
        model = self._model
        model.arrivals.append(arrived := time.monotonic())
        model.in_flight += 1
        try:
            async with self._preparer:
                await asyncio.sleep(model.hardware.preparation)
            async with self._slots:
                began = time.monotonic()
                try:
                    for due, data in model.answer(request, image):
                        if (wait := began + due - time.monotonic()) > 0:
                            await asyncio.sleep(wait)
                        self._write(data)
                finally:
                    model.visits.append(Visit(arrived, began, time.monotonic()))
        finally:
            model.in_flight -= 1


def _taken_apart(body: bytes) -> tuple[dict[str, Any], str]:
    """The request without its image, and the image's fingerprint."""
    start = body.index(b";base64,") + len(b";base64,")
    end = body.index(b'"', start)
    return json.loads(body[:start] + body[end:]), fingerprint(memoryview(body)[start:end])


def _scored(token: str) -> dict[str, Any]:
    score = {"logprob": LOG_PROBABILITY, "bytes": list(token.encode()), "top_logprobs": []}
    return {"token": token, **score}


def _compact(document: object) -> str:
    return json.dumps(document, separators=(",", ":"))


def _head(status: int, *headers: str) -> bytes:
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *headers, "", ""]
    return "\r\n".join(lines).encode()


def _whole(status: int, document: object) -> bytes:
    body = _compact(document).encode()
    return _head(status, "content-type: application/json", f"content-length: {len(body)}") + body


def _event(line: str) -> bytes:
    data = f"data: {line}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(data), data)


async def serve(model: Model) -> None:
    loop = asyncio.get_running_loop()
    servers = [
        await loop.create_server(
            partial(Connection, model, asyncio.Semaphore(model.hardware.slots), asyncio.Lock()),
            "127.0.0.1",
            0,
        )
        for _ in range(model.hardware.sidecars)
    ]
    print(*(server.sockets[0].getsockname()[1] for server in servers), flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    known = json.loads(sys.stdin.readline())
    uvloop.run(serve(Model(sys.argv[1], Hardware(**json.loads(sys.argv[2])), known)))
