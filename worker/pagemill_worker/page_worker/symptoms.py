"""When a model server differs so much from its peers that hard pages cannot be the cause."""

from pagemill_core.ledger.fleet.servers import Standing
from pagemill_worker.page_worker.known_page import Verdict

LEAST_OVERRULED = 8
LEAST_OVERRULED_SHARE = 0.2
LEAST_READINGS_OF_PEERS = 20
TIMES_WORSE = 4

TIMES_SLOWER_TO_TEST = 4
# A fleet may mix cards, of which the slowest is still worth having.
TIMES_SLOWER_TO_CRAWL = 10
SHARE_OF_THE_LIMIT_TO_RETURN = 0.6
# Below these, a difference may be no more than a busy host's.
LEAST_SLOW_REQUEST_SECONDS = 2.0
LEAST_SLOW_TEST_SECONDS = 1.0

FIRST_REST_SECONDS = 5.0
LONGEST_REST_SECONDS = 1800.0


def outlier(standing: Standing) -> Verdict | None:
    """For a server that is wrong only at times, and so may well pass the test page.

    Only pages that another server then read well count against it, and only while little goes
    badly on its peers.
    """
    overruled = standing.failures + standing.inventions
    if overruled < LEAST_OVERRULED or standing.peers_readings < LEAST_READINGS_OF_PEERS:
        return None
    share = overruled / max(standing.readings, overruled)
    peers_share = standing.peers_bad_readings / standing.peers_readings
    if share < max(LEAST_OVERRULED_SHARE, TIMES_WORSE * peers_share):
        return None
    pages = f"{share:.0%} of its latest pages, which other servers then read well."
    if standing.inventions >= standing.failures:
        return Verdict("invents", f"It was contradicted on {pages}")
    return Verdict("fails", f"It failed on {pages}")


def slow_request_seconds(standing: Standing) -> float | None:
    """A server whose typical request takes longer has the test page timed. None without peers."""
    if standing.peers_test_seconds is None:
        return None
    usual = standing.peers_request_seconds or standing.peers_test_seconds
    return max(LEAST_SLOW_REQUEST_SECONDS, TIMES_SLOWER_TO_TEST * usual)


def crawl_seconds(standing: Standing) -> float | None:
    """A server crawls if the test page takes longer, with nothing else to do."""
    if standing.peers_test_seconds is None:
        return None
    return max(LEAST_SLOW_TEST_SECONDS, TIMES_SLOWER_TO_CRAWL * standing.peers_test_seconds)


def return_seconds(standing: Standing) -> float | None:
    """What a crawler must keep under. It is less, so that one near the limit does not flap."""
    limit = crawl_seconds(standing) if standing.fault == "crawls" else None
    return limit and SHARE_OF_THE_LIMIT_TO_RETURN * limit


def has_rested(standing: Standing) -> bool:
    """Each relapse doubles the rest, unless pages would wait for it."""
    rest = FIRST_REST_SECONDS * 2 ** min(standing.quarantines - 1, 20)
    return not standing.peers or standing.quarantined_seconds >= min(rest, LONGEST_REST_SECONDS)
