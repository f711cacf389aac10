"""Objects written under a claim that turned out to be lost."""

from collections.abc import Sequence
from contextlib import suppress

from pagemill_core.errors import Unavailable
from pagemill_core.ledger.orphans import orphans_among
from pagemill_core.services import Services


def discard_unrecorded(services: Services, keys: Sequence[str]) -> None:
    """At once, as the job may have been deleted. What fails here is left to the sweep.

    The ledger is asked first: a transition that seemed to fail may have committed.
    """
    with suppress(Unavailable):
        services.storage.delete(orphans_among(services.database, keys))
