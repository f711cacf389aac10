"""A job's server-sent events, across broken connections."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import requests

from pagemill.resources import Event
from pagemill.transport import Transport

RECONNECT_SECONDS = 0.5


def follow(
    transport: Transport, path: str, after: int, is_final: Callable[[], bool]
) -> Iterator[Event]:
    def connect() -> requests.Response:
        return transport.send("GET", path, headers={"Last-Event-ID": str(after)}, stream=True)

    # A service that shuts down also ends its streams in good order. So the end is certain only
    # when a stream on a job that was final beforehand has nothing to add.
    while True:
        was_final, seen = is_final(), after
        with transport.persist(connect) as reply, suppress(requests.RequestException):
            for event in _parse(reply.iter_content(chunk_size=None)):
                after = event.id
                yield event
            if was_final and after == seen:
                return
        if after == seen:
            time.sleep(RECONNECT_SECONDS)


def _parse(chunks: Iterator[bytes]) -> Iterator[Event]:
    unfinished = b""
    fields: dict[bytes, bytes] = {}
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            if line.strip():
                name, _, value = line.partition(b":")
                fields[name] = value
                continue
            if b"data" in fields and b"id" in fields:
                yield Event.model_validate(json.loads(fields[b"data"]) | {"id": int(fields[b"id"])})
            fields.clear()
