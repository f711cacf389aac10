"""Reading a request's body under a limit on its size and on its time."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from pydantic import BaseModel
from pydantic_core import from_json

from pagemill_core.errors import InvalidOption, RequestTimeout, TooLarge

SILENCE_SECONDS = 60
# Parsed and refused one by one, tiny values cost a hundred times their bytes.
MOST_JSON_VALUES = 30_000
# The closing quote is optional, so that a string without one is passed over once.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


async def body_chunks(
    request: Request, *, max_bytes: int, too_large: TooLarge, seconds: float
) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    clock = asyncio.get_running_loop().time
    deadline, chunks, size = clock() + seconds, request.stream(), 0
    while True:
        try:
            async with asyncio.timeout_at(min(deadline, clock() + SILENCE_SECONDS)):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise _too_slow(seconds) from None
        if chunk is None:
            return
        if clock() > deadline:
            raise _too_slow(seconds)
        size += len(chunk)
        if size > max_bytes:
            raise too_large
        yield chunk


async def json_object(request: Request, *, max_bytes: int, seconds: float) -> dict[str, Any]:
    """An empty body counts as an empty object."""
    too_large = TooLarge(
        f"The JSON body is larger than the limit of {max_bytes:,} bytes. "
        "Send a large document as a multipart `file`, or by `url`."
    )
    body = bytearray()
    async for chunk in body_chunks(
        request, max_bytes=max_bytes, too_large=too_large, seconds=seconds
    ):
        body += chunk
    if _seems_too_many(body) and _seems_too_many(_STRING.sub(b"", body, 2 * MOST_JSON_VALUES)):
        raise TooLarge(f"The JSON body holds more than {MOST_JSON_VALUES:,} values.")
    try:
        parsed = from_json(body.removeprefix(b"\xef\xbb\xbf") or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidOption(f"The body is not valid JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise InvalidOption("The body must be a JSON object.")
    return parsed


def _seems_too_many(body: bytes | bytearray) -> bool:
    return sum(map(body.count, b",[{")) > MOST_JSON_VALUES


def _too_slow(seconds: float) -> RequestTimeout:
    return RequestTimeout(
        f"The upload stalled, or took longer than the limit of {seconds:g} s. "
        "Send it again, or give its `url`."
    )


def json_body(model: type[BaseModel], *, required: bool) -> dict[str, Any]:
    """For the `openapi_extra` of a route that reads its body with `json_object`."""
    content = {"application/json": {"schema": model.model_json_schema()}}
    return {"requestBody": {"required": required, "content": content}}
