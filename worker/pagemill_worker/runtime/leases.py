"""The claims that a process holds, each with the means to stop its work."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from pagemill_core.postgres.database import Database
from pagemill_core.services import Services
from pagemill_worker.cancellation import Cancellation

Claim = TypeVar("Claim")
Renewal = Callable[[Database, Collection[Claim], float], Collection[Claim]]
"""Extends leases by so many seconds, and returns the claims that are still ours and wanted."""


class Leases(Generic[Claim]):
    def __init__(self, services: Services, renew: Renewal[Claim]) -> None:
        self._database, self._seconds = services.database, services.settings.lease_seconds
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
            for lost in held.keys() - set(self._renew(self._database, held, self._seconds)):
                held[lost].cancel()

    def cancel_all(self) -> None:
        for cancellation in self._held.copy().values():
            cancellation.cancel()
