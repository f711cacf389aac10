"""JSON replies that are written a page at a time."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import structlog
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.types import Send

from pagemill_core.errors import RequestError
from pagemill_core.storage import ObjectMissing

log = structlog.get_logger()

HOLE = "\0"
"""Stands for the part of a reply that is streamed. No user's text holds this character."""


class JsonStream(StreamingResponse):
    """If its pages give out, the connection is broken: a part must never pass for the whole."""

    media_type = "application/json"

    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except (RequestError, ObjectMissing) as error:
            log.warning("reply broken off", reason=repr(error))


def array(items: Iterable[BaseModel]) -> Iterator[bytes]:
    yield b"["
    for index, item in enumerate(items):
        yield (b"," if index else b"") + item.model_dump_json().encode()
    yield b"]"


def string(pieces: Iterable[str]) -> Iterator[bytes]:
    yield b'"'
    for piece in pieces:
        yield json.dumps(piece, ensure_ascii=False)[1:-1].encode()
    yield b'"'


def filled(document: dict[str, Any], filling: Iterable[bytes]) -> Iterator[bytes]:
    before, after = json.dumps(document).split(json.dumps(HOLE))
    yield before.encode()
    yield from filling
    yield after.encode()
