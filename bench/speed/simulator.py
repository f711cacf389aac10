"""A process that answers as vLLM does, with slots, a queue and a clock in place of a model.

It prints its sidecars' ports, and ends when its standard input closes. Beside vLLM's routes,
`GET /report` describes the requests to all its sidecars, and `DELETE /report` forgets them.
"""

import asyncio
import json
import random
import sys
import time
from dataclasses import asdict, dataclass
from functools import cache, partial
from http import HTTPStatus
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any

import httptools
import uvloop

from bench.speed.occupancy import Visit, measure
from bench.speed.replies import make_replies
from tests.support.model_server_dialects import DIALECTS

VLLM = DIALECTS["vllm"]
CONTEXT_SIZE = 32_768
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
    """The mean length of a reply."""


class Model:
    """What the sidecars share. Replies are encoded once, to leave the CPU to the clients."""

    def __init__(self, name: str, hardware: Hardware, seed: int = 1) -> None:
        self.name, self.hardware = name, hardware
        self.visits: list[Visit] = []
        self.arrivals: list[float] = []
        self.in_flight = 0
        self._replies = make_replies(hardware.tokens, seed)
        self._prefill = hardware.seconds * PREFILL_SHARE
        self._per_token = (hardware.seconds - self._prefill) / fmean(map(len, self._replies))
        self._chance = random.Random(seed)
        self._deck: list[int] = []
        self._timetable = cache(self._encode)

    def answer(self, request: dict[str, Any]) -> list[tuple[float, bytes]]:
        """The pieces of an HTTP reply, each with its seconds after the slot was taken."""
        self._deck = self._deck or self._chance.sample(
            range(len(self._replies)), len(self._replies)
        )
        options = request.get("stream_options") or {}
        return self._timetable(
            self._deck.pop(),
            request.get("stream_interval", 1) if request.get("stream") else None,
            bool(options.get("include_usage")),
            bool(options.get("continuous_usage_stats")),
        )

    def report(self) -> dict[str, Any]:
        occupancy = measure(self.visits, self.hardware.sidecars * self.hardware.slots)
        return {
            "arrivals": self.arrivals,
            "in_flight": self.in_flight,
            "occupancy": occupancy and asdict(occupancy),
        }

    def _encode(
        self, index: int, interval: int | None, final_usage: bool, running_usage: bool
    ) -> list[tuple[float, bytes]]:
        tokens = self._replies[index]
        end = self._prefill + self._per_token * len(tokens)
        if interval is None:
            return [(end, _whole(200, VLLM.completion(self.name, tokens, "stop")))]

        def event(delta: dict[str, str], count: int) -> bytes:
            chunk = VLLM.chunk(self.name, delta, "stop" if count == len(tokens) else None)
            if running_usage:
                chunk["usage"] = VLLM.usage_chunk(self.name, tokens[:count])["usage"]
            return _event(_compact(chunk))

        head = _head(200, f"content-type: {VLLM.stream_type}", "transfer-encoding: chunked")
        pieces = [(0.0, head), (self._prefill, event(VLLM.first_delta, 0))]
        # vLLM sends the first token at once, whatever the interval.
        counts = [0, *range(1, len(tokens), interval), len(tokens)]
        for sent, count in pairwise(counts):
            text = "".join(tokens[sent:count])
            pieces.append(
                (self._prefill + self._per_token * count, event({"content": text}, count))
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
                self._generation = asyncio.create_task(self._generate(_without_image(body)))
            case b"GET", b"/health":
                self._write(_head(200, "content-length: 0"))
            case b"GET", b"/v1/models":
                label = f"pagemill-{model.hardware.slots}-slots-0"
                self._write(_whole(200, VLLM.models(model.name, CONTEXT_SIZE, label)))
            case b"GET", b"/report":
                self._write(_whole(200, model.report()))
            case b"DELETE", b"/report":
                model.visits, model.arrivals = [], []
                self._write(_whole(200, {}))
            case _:
                self._write(_whole(404, {"detail": "Not Found"}))

    async def _generate(self, request: dict[str, Any]) -> None:
        model = self._model
        model.arrivals.append(arrived := time.monotonic())
        model.in_flight += 1
        try:
            async with self._preparer:
                await asyncio.sleep(model.hardware.preparation)
            async with self._slots:
                began = time.monotonic()
                try:
                    for due, data in model.answer(request):
                        if (wait := began + due - time.monotonic()) > 0:
                            await asyncio.sleep(wait)
                        self._write(data)
                finally:
                    model.visits.append(Visit(arrived, began, time.monotonic()))
        finally:
            model.in_flight -= 1


def _without_image(body: bytes) -> dict[str, Any]:
    start = body.index(b";base64,")
    return json.loads(body[:start] + body[body.index(b'"', start) :])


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
    uvloop.run(serve(Model(sys.argv[1], Hardware(**json.loads(sys.argv[2])))))
