"""JSON bodies, in bounded memory however many come at once.

A small body never waits. A large one goes to disk while it arrives, so a slow client holds no
memory, and is parsed when there is room. One tenant can take only half of that room.
"""

import codecs
import traceback
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from anyio import to_thread
from fastapi import Request
from pydantic_core import from_json

from pagemill_api.uploads.bodies import body_chunks
from pagemill_api.uploads.byte_budget import ByteBudget
from pagemill_core.errors import InvalidOption, TooLarge, Unavailable
from pagemill_core.settings import KIB, Settings

SMALL_BYTES = 256 * KIB
# Of the largest size, for each tenant. Further ones are left unread until there is room.
BODIES_ON_DISK = 16
# Parsed and refused one by one, tiny values cost a hundred times their bytes.
MOST_VALUES = 30_000


class JsonBodies:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        largest = settings.max_json_bytes
        self._memory = ByteBudget(2 * largest)
        self._memory_of = defaultdict[int, ByteBudget](lambda: ByteBudget(largest))
        self._disk_of = defaultdict[int, ByteBudget](lambda: ByteBudget(BODIES_ON_DISK * largest))

    @asynccontextmanager
    async def read(self, request: Request, tenant_id: int) -> AsyncIterator[dict[str, Any]]:
        """Others wait for the block to end. Nothing large from the body may outlive it."""
        largest = self._settings.max_json_bytes
        chunks = _counted_chunks(request, largest, self._settings.upload_timeout_seconds)
        async with AsyncExitStack() as held:
            text = bytearray()
            async for chunk in chunks:
                text += chunk
                if len(text) > SMALL_BYTES:
                    break
            else:
                yield _parse(text)
                return
            declared = int(request.headers.get("content-length", largest))
            await held.enter_async_context(self._disk_of[tenant_id].reserved(declared))
            with _disk_faults():
                file = await to_thread.run_sync(self._new_file)
                held.callback(file.close)
                await to_thread.run_sync(_append, file, text)
                text.clear()
                async for chunk in chunks:
                    await to_thread.run_sync(_append, file, chunk)
                for budget in (self._memory_of[tenant_id], self._memory):
                    await held.enter_async_context(budget.reserved(file.tell()))
                body = await to_thread.run_sync(_parse_file, file)
            held.callback(body.clear)
            try:
                yield body
            except Exception as error:
                # One that came from a thread is in a cycle, and its frames hold the document.
                traceback.clear_frames(error.__traceback__)
                raise

    def _new_file(self) -> IO[bytes]:
        """Without a name, so that no crash leaves it behind. /tmp is often memory itself."""
        self._settings.cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return TemporaryFile(dir=self._settings.cache_dir)


async def small_json(request: Request) -> dict[str, Any]:
    """For a route that takes no document."""
    chunks = _counted_chunks(request, SMALL_BYTES, seconds=60)
    return _parse(b"".join([chunk async for chunk in chunks]))


class ValueCounter:
    """Counts the `,`, `[` and `{` outside strings, in JSON that comes in pieces."""

    def __init__(self) -> None:
        self.count = self.quotes = 0
        self._open_escape = b""

    def feed(self, piece: bytes) -> None:
        piece = self._open_escape + piece
        if self.quotes % 2 and b'"' not in piece and b"\\" not in piece:
            return  # As for nearly all of a document.
        piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._open_escape = b"\\" if piece.endswith(b"\\") else b""
        between_quotes = piece.split(b'"')
        outside = b"".join(between_quotes[self.quotes % 2 :: 2])
        self.count += sum(map(outside.count, b",[{"))
        self.quotes += len(between_quotes) - 1


async def _counted_chunks(request: Request, max_bytes: int, seconds: float) -> AsyncIterator[bytes]:
    too_large = TooLarge(
        f"The JSON body is larger than the limit of {max_bytes:,} bytes. "
        "Send a large document as a multipart `file`, or by `url`."
    )
    values = ValueCounter()
    async for chunk in body_chunks(request, max_bytes, too_large, seconds):
        values.feed(chunk)
        # A value and its key have at most four quotes.
        if max(values.count, values.quotes // 4) > MOST_VALUES:
            raise TooLarge(f"The JSON body holds more than {MOST_VALUES:,} values.")
        yield chunk


@contextmanager
def _disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            "The API cannot keep a large JSON body on its disk. Try again shortly, "
            "or send the document as a multipart `file`.",
            f"PAGEMILL_CACHE_DIR: {error}",
        ) from None


def _append(file: IO[bytes], data: bytes | bytearray) -> None:
    file.write(data)
    file.flush()


def _parse_file(file: IO[bytes]) -> dict[str, Any]:
    with file:
        file.seek(0)
        return _parse(file.read())


def _parse(text: bytes | bytearray) -> dict[str, Any]:
    """An empty body counts as an empty object."""
    try:
        parsed = from_json(text.removeprefix(codecs.BOM_UTF8) or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidOption(f"The body is not valid JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise InvalidOption("The body must be a JSON object.")
    return parsed
