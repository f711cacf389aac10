"""How full a server's slots were, between the ramp-up and the tail."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Visit:
    """One request, which waited from `arrived` and held a slot from `began` to `ended`."""

    arrived: float
    began: float
    ended: float


@dataclass(frozen=True, slots=True)
class Occupancy:
    share: float
    seconds: float


def measure(visits: Collection[Visit], slots: int) -> Occupancy | None:
    """Busy slot-seconds over all slot-seconds in the window; None if the run has no window.

    The window opens when `slots` requests have ended, and closes at the arrival that leaves
    `slots` more to come. It goes by counts alone, so a starved server cannot shrink it to the
    moments when it happened to be full.
    """
    if len(visits) <= slots:
        return None
    opens = sorted(visit.ended for visit in visits)[slots - 1]
    closes = sorted(visit.arrived for visit in visits)[-slots - 1]
    if closes <= opens:
        return None
    busy = sum(max(0, min(visit.ended, closes) - max(visit.began, opens)) for visit in visits)
    return Occupancy(busy / (slots * (closes - opens)), closes - opens)
