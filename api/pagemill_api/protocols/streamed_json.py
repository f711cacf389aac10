"""JSON replies that are written a page at a time."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

HOLE = "\0"
"""Stands for the part of a reply that is streamed. No user's text holds this character."""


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
