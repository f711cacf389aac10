"""Whether a page that was read badly is read again, and by whom."""

from collections.abc import Callable

from pagemill_core.document.page import DISAGREES
from pagemill_core.errors import Interrupted, RenderFailed
from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.rereading import Grade, Step
from pagemill_core.ledger.pages.transitions import PageRecord
from pagemill_core.page_options import PageOptions
from pagemill_worker.profiles.profile import Profile

STAND_IN = "fallback"
"""The warning of a page whose own text stands in, because the model failed."""


def grade(record: PageRecord) -> Grade:
    if record.error:
        return Grade(reason=record.error.code, is_failed=True)
    confidence = record.agreement if record.confidence is None else record.confidence
    if record.method == "text_layer" and confidence is None:
        confidence = 1
    return Grade(
        reason=DISAGREES if DISAGREES in record.warnings else next(iter(record.warnings), None),
        is_contradicted=DISAGREES in record.warnings,
        is_checked=record.checked_by is not None or confidence is not None,
        confidence=confidence,
    )


def may_be_the_servers_fault(reading: Grade) -> bool:
    if reading.is_failed:
        return reading.reason not in (RenderFailed.code, Interrupted.code)
    return reading.is_contradicted or reading.reason == STAND_IN


def next_step(
    claim: PageClaim, best: Grade, profile: Profile, has_peer: Callable[[], bool]
) -> Step | None:
    """None if `best` stands."""
    step = claim.rereading.step if claim.rereading else None
    if best.reason in (None, RenderFailed.code) or step == "fallback":
        return None
    if best.is_contradicted and step is None and can_vary(profile):
        return "again"
    has_been_elsewhere = step == "elsewhere" or claim.failed_on not in (None, claim.server.sidecar)
    is_owed_another = not has_been_elsewhere or (best.is_contradicted and step is None)
    if may_be_the_servers_fault(best) and is_owed_another and has_peer():
        return "elsewhere"
    return "fallback" if claim.options.fallback_model not in (None, profile.name) else None


def can_vary(profile: Profile) -> bool:
    """Whether one server may read a page differently the second time."""
    return profile.temperatures[-1] > 0


def options_for(claim: PageClaim, profile: Profile) -> PageOptions | None:
    """None where reading the page would only repeat what this server has read.

    Another server gets the very same request, so that a better reading tells against the first.
    """
    step = claim.rereading.step if claim.rereading else None
    if step in (None, "fallback") or claim.failed_on != claim.server.sidecar:
        return claim.options
    if not can_vary(profile):
        return None
    ladder = profile.temperatures
    temperature = next((t for t in ladder[claim.attempts :] if t > 0), ladder[-1])
    return claim.options.model_copy(update={"temperature": temperature})
