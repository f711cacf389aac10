"""Blocking methods, made of async ones whose coroutines never suspend."""

import functools
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import closing, suppress
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

Async = TypeVar("Async")
Value = TypeVar("Value")
P = ParamSpec("P")


class Blocking(Generic[Async]):
    _async: Async


def blocking(
    method: Callable[Concatenate[Async, P], Coroutine[Any, Any, Value]],
) -> Callable[Concatenate[Blocking[Async], P], Value]:
    @functools.wraps(method)
    def call(self: Blocking[Async], /, *args: P.args, **kwargs: P.kwargs) -> Value:
        return _finish(method(self._async, *args, **kwargs))

    return call


def blocking_iterator(
    method: Callable[Concatenate[Async, P], AsyncIterator[Value]],
) -> Callable[Concatenate[Blocking[Async], P], Iterator[Value]]:
    @functools.wraps(method)
    def call(self: Blocking[Async], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[Value]:
        values = method(self._async, *args, **kwargs)

        async def next_value() -> Value:
            return await anext(values)

        with suppress(StopAsyncIteration):
            while True:
                yield _finish(next_value())

    return call


def _finish(coroutine: Coroutine[Any, Any, Value]) -> Value:
    # An event loop on this thread would adopt our generators, and cut them short when it ends.
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(None, None)
        with closing(coroutine):
            coroutine.send(None)
    except StopIteration as finished:
        value: Value = finished.value
        return value
    finally:
        sys.set_asyncgen_hooks(*hooks)
    raise TypeError("A callback that awaits needs pagemill.AsyncClient.")
