"""The claims that a process holds, each with the means to stop its work."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from pagemill_worker.cancellation import Cancellation

Claim = TypeVar("Claim")


class Leases(Generic[Claim]):
    def __init__(self, renew: Callable[[Collection[Claim]], Collection[Claim]]) -> None:
        """`renew` extends leases, and returns the claims that are still ours and still wanted."""
        self._renew = renew
        self._held: dict[Claim, Cancellation] = {}

    @contextmanager
    def holding(self, claim: Claim) -> Iterator[Cancellation]:
        self._held[claim] = cancellation = Cancellation()
        try:
            yield cancellation
        finally:
            del self._held[claim]

    def claims(self) -> list[Claim]:
        return list(self._held)

    def renew(self) -> None:
        if held := self._held.copy():
            for lost in held.keys() - set(self._renew(held)):
                held[lost].cancel()

    def cancel_all(self) -> None:
        for cancellation in self._held.copy().values():
            cancellation.cancel()
