"""Reading a request's body under limits on its size, its pace and its time."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import Request

from pagemill_core.errors import RequestTimeout, TooLarge
from pagemill_core.settings import Settings
from pagemill_core.storage import sources

SILENCE_SECONDS = 60
SLOWEST_BYTES_A_SECOND = 1000


def patience_after(seconds_left: float, received_bytes: int) -> float:
    """Bytes buy time, but not to be saved up: a quick start does not pay for a long trickle."""
    return min(seconds_left + received_bytes / SLOWEST_BYTES_A_SECOND, SILENCE_SECONDS)


def document_chunks(
    request: Request, settings: Settings, limit: int, spare: int = 0
) -> AsyncIterator[bytes]:
    """`spare` bytes are allowed for what comes with the document."""
    seconds = settings.upload_timeout_seconds
    return body_chunks(request, limit + spare, sources.too_large(limit), seconds)


async def body_chunks(
    request: Request, max_bytes: int, too_large: TooLarge, seconds: float
) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    clock = asyncio.get_running_loop().time
    deadline, chunks, size = clock() + seconds, request.stream(), 0
    patience: float = SILENCE_SECONDS
    while True:
        # Only the time spent waiting for the client counts against its pace.
        give_up_at = clock() + patience
        try:
            async with asyncio.timeout_at(min(deadline, give_up_at)):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise (_too_slow() if give_up_at < deadline else _too_long(seconds)) from None
        if chunk is None:
            return
        if clock() > deadline:
            raise _too_long(seconds)
        patience = patience_after(give_up_at - clock(), len(chunk))
        size += len(chunk)
        if size > max_bytes:
            raise too_large
        yield chunk


def _too_slow() -> RequestTimeout:
    return RequestTimeout(
        f"The upload stalled, or came at under {SLOWEST_BYTES_A_SECOND:,} bytes a second. "
        "Send it again, or give its `url`."
    )


def _too_long(seconds: float) -> RequestTimeout:
    return RequestTimeout(
        f"The upload took longer than the limit of {seconds:g} s. Send it again, or give its `url`."
    )
