"""Blocking methods, made of async ones whose coroutines never suspend."""

import functools
import inspect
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
    def call(self: Blocking[Async], /, *args: P.args, **kwargs: P.kwargs) -> Value:
        return _finish(method(self._async, *args, **kwargs))

    return _described_as(method, call)


def blocking_iterator(
    method: Callable[Concatenate[Async, P], AsyncIterator[Value]],
) -> Callable[Concatenate[Blocking[Async], P], Iterator[Value]]:
    def call(self: Blocking[Async], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[Value]:
        return _each(method(self._async, *args, **kwargs))

    return _described_as(method, call)


def _described_as(method: Callable[..., object], call: Callable[P, Value]) -> Callable[P, Value]:
    functools.update_wrapper(call, method)
    # What follows `__wrapped__`, as `unittest.mock` does, would take the call for an async one.
    vars(call)["__signature__"] = inspect.signature(vars(call).pop("__wrapped__"))
    return call


def _each(values: AsyncIterator[Value]) -> Iterator[Value]:
    async def next_value() -> Value:
        return await anext(values)

    with suppress(StopAsyncIteration):
        while True:
            yield _finish(next_value())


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
