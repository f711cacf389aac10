"""One queue's share of a coordinator's threads, so that slow work of one kind delays no other."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import ExitStack
from typing import Generic, TypeVar

from pagemill_worker.cancellation import Cancellation
from pagemill_worker.runtime.leases import Claim, Leases

Key = TypeVar("Key", bound=Hashable)


def at_limit(keys: Iterable[Key], limit: int) -> list[Key]:
    return [key for key, count in Counter(keys).items() if count >= limit]


class Bulkhead(Generic[Claim]):
    def __init__(
        self,
        threads: int,
        leases: Leases[Claim],
        claim: Callable[[Collection[Claim]], Claim | None],
        work: Callable[[Claim, Cancellation], None],
    ) -> None:
        """`claim` is shown the claims held already, to pass over whoever has their share."""
        self.threads, self.leases = threads, leases
        self.is_open = True
        self._claim, self._work = claim, work
        self._turn = threading.Lock()

    def serve(self) -> None:
        """Works until nothing is left. A full bulkhead can therefore ignore a ticket."""
        while self.is_open:
            with ExitStack() as held:
                with self._turn:
                    claims = self.leases.claims()
                    if len(claims) >= self.threads or (claim := self._claim(claims)) is None:
                        return
                    cancellation = held.enter_context(self.leases.holding(claim))
                self._work(claim, cancellation)
