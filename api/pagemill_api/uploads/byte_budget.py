"""A number of bytes that requests wait their turn for."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class ByteBudget:
    """First come, first served, so that small requests cannot starve a large one."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._turn, self._released = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def reserved(self, size: int) -> AsyncIterator[None]:
        async with self._turn:
            while self._free < size:
                self._released.clear()
                await self._released.wait()
            self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._released.set()
