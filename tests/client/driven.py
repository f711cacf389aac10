"""An AsyncClient behind blocking calls, so that one test serves both clients."""

import inspect
from collections.abc import AsyncIterator
from contextlib import suppress

from pagemill.batches import AsyncBatches


class Driven:
    """Runs each call on the event loop of `runner`."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        found = getattr(self._client, name)
        if isinstance(found, AsyncBatches):
            return Driven(found, self._runner)
        if not inspect.ismethod(found):
            return found

        def call(*arguments, **keywords):
            result = found(*arguments, **keywords)
            return self._each(result) if isinstance(result, AsyncIterator) else self._run(result)

        return call

    def _each(self, values):
        with suppress(StopAsyncIteration):
            while True:
                yield self._run(anext(values))

    def _run(self, awaitable):
        async def awaited():
            return await awaitable

        return self._runner.run(awaited())
