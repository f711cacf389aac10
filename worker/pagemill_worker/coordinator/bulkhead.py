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
        is_last: Callable[[Claim], bool] = lambda _: False,
    ) -> None:
        """`claim` is shown the claims held already, to pass over whoever has their share.

        `is_last` tells a claim that left nothing behind, which saves asking again after it.
        """
        self.threads, self.leases = threads, leases
        self.is_open = True
        self._claim, self._work, self._is_last = claim, work, is_last
        self._turn = threading.Lock()
        self._may_have_work = False

    def serve(self) -> None:
        """Works until nothing is left. A full bulkhead therefore only takes note of a ticket."""
        with self._turn:
            self._may_have_work = True
        while self.is_open:
            with ExitStack() as held:
                with self._turn:
                    claims = self.leases.claims()
                    if not self._may_have_work or len(claims) >= self.threads:
                        return
                    if (claim := self._claim(claims)) is None:
                        return
                    self._may_have_work = not self._is_last(claim)
                    cancellation = held.enter_context(self.leases.holding(claim))
                self._work(claim, cancellation)
