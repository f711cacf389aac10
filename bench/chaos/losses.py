"""Harming stored objects behind the service's back, and remembering which."""

import random
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from pagemill_core.storage.errors import ObjectMissing
from pagemill_core.storage.object_keys import JOBS, owner_of
from tests.support.damage import DAMAGES, SMALLEST_WITH_BLOCK
from tests.support.deployment import Deployment

KINDS = ("/source-", "/pages/", "/result-")
# The newest objects mostly belong to jobs that are still at work.
_NEWEST = 5


@dataclass(slots=True)
class Losses:
    chance: random.Random
    keys: set[str] = field(default_factory=set)

    def jobs(self, kind: str = "") -> set[str]:
        """Those that had an object of that kind harmed, or any."""
        return {owner_of(key)[0] for key in self.keys if kind in key}

    def inflict(self, deployment: Deployment, ways: Collection[str]) -> None:
        """On a new and any other object of each kind, and on every copy of one page's text."""
        keys = [key for key in _oldest_first(deployment) if key not in self.keys]
        victims = set()
        for kind in KINDS:
            if of_kind := [key for key in keys if kind in key]:
                victims |= {self.chance.choice(of_kind), self.chance.choice(of_kind[-_NEWEST:])}
        if pages := [key for key in keys if "/pages/" in key]:
            page = self.chance.choice(pages)
            copies = [f"{owner_of(page)[0]}{kind}" for kind in ("/source-", "/result-")]
            victims |= {page, *(key for key in keys if any(part in key for part in copies))}
        for key in sorted(victims):
            self.keys.add(key)
            # The service may have removed it since, as the work of a claim that it had lost.
            with suppress(ObjectMissing):
                has_block = "empty block" in ways and _has_block(deployment, key)
                others = [way for way in ways if way != "empty block"]
                DAMAGES["empty block" if has_block else self.chance.choice(others)](deployment, key)


def _oldest_first(deployment: Deployment) -> list[str]:
    found = []
    while listing := deployment.storage.list(JOBS, after=found[-1][0] if found else ""):
        found += listing
    return [key for key, _ in sorted(found, key=lambda entry: entry[1])]


def _has_block(deployment: Deployment, key: str) -> bool:
    """Of its own: Garage keeps equal bytes once, and a batch's files in its bucket are equal."""
    is_unique = "/source-0/" in key or key.endswith("pages.json")
    return is_unique and len(deployment.storage.get(key)) >= SMALLEST_WITH_BLOCK
