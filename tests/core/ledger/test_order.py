"""Which page comes next."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from pagemill_core.broker.messages import Ticket, TopUp, page_queue
from pagemill_core.ledger.fleet import registry
from pagemill_core.ledger.jobs import stages
from pagemill_core.ledger.pages import leases, tickets, transitions
from pagemill_core.ledger.pages.claims import ROTATIONS
from pagemill_core.resources import PRIORITIES, Usage
from tests.support.ledger import LEASE, MODEL


def take(claimant, count):
    return [claimant.claim() for _ in range(count)]


def test_a_one_page_job_overtakes_a_book(ledger):
    ledger.add_job(2000)
    claimant = ledger.claimant()
    take(claimant, 5)

    invoice = ledger.add_job(1)

    assert invoice in [claim.job_row for claim in take(claimant, 2)]


def test_a_one_page_job_overtakes_500_twenty_page_jobs(ledger):
    for _ in range(500):
        ledger.add_job(20)
    claimant = ledger.claimant()
    take(claimant, 4)

    invoice = ledger.add_job(1)

    assert invoice in [claim.job_row for claim in take(claimant, 2)]


def test_a_book_keeps_half_of_the_turns_under_a_flood_of_small_jobs(ledger):
    book, claimant, claimed = ledger.add_job(100), ledger.claimant(), []
    for _ in range(40):
        ledger.add_job(1)
        claimed.append(claimant.claim().job_row)

    assert claimed.count(book) == 20


def test_equal_jobs_are_read_in_order_of_arrival(ledger):
    jobs = [ledger.add_job(3) for _ in range(4)]

    claims = take(ledger.claimant(), 12)

    assert [(c.job_row, c.number) for c in claims] == [(job, n) for job in jobs for n in (1, 2, 3)]


def test_priority_comes_before_size_and_age(ledger):
    low, normal, high = (
        ledger.add_job(size, priority=PRIORITIES.index(priority))
        for size, priority in ((1, "low"), (2, "normal"), (3, "high"))
    )

    assert [c.job_row for c in take(ledger.claimant(), 6)] == [high] * 3 + [normal] * 2 + [low]


@pytest.mark.parametrize(("at_once", "most_apart"), [(1, 0), (16, 4 * ROTATIONS)])
def test_tenants_share_the_fleet_evenly_whatever_their_jobs(ledger, at_once, most_apart):
    ledger.add_job(2000, "books")
    for _ in range(30):
        ledger.add_job(10, "letters", priority=PRIORITIES.index("high"))
    workers = [ledger.claimant(f"sidecar-{number}") for number in range(4)]

    with ThreadPoolExecutor(at_once) as threads:
        claims = list(threads.map(lambda turn: workers[turn % 4].claim(), range(400)))

    # Each rotation alternates strictly, and may have stopped after either tenant.
    books, letters = Counter(claim.tenant_id for claim in claims).values()
    assert abs(books - letters) <= most_apart


def test_concurrent_workers_get_every_page_of_one_job_exactly_once(ledger):
    job = ledger.add_job(300)

    def work(number):
        claimant, mine = ledger.claimant(f"sidecar-{number}"), []
        while claim := claimant.claim():
            assert ledger.finish(claim)
            mine.append(claim.number)
        return mine

    with ThreadPoolExecutor(10) as threads:
        numbers = [number for mine in threads.map(work, range(10)) for number in mine]

    assert sorted(numbers) == list(range(1, 301))
    assert ledger.job(job).page_counts.succeeded == 300
    events = ledger.events(job)
    assert [event.number for event in events] == list(range(1, 603))
    assert [event.type for event in events[:3]] == ["job.queued", "job.running", "page.running"]


def test_a_worker_takes_only_pages_of_its_model(ledger):
    ledger.add_job(1)

    assert ledger.claimant(model="another").claim() is None


def test_a_page_that_backs_off_is_not_claimed_until_it_is_released(ledger):
    ledger.add_job(2)
    claimant = ledger.claimant()
    for claim, delay in zip(take(claimant, 2), (3600, 0), strict=True):
        transitions.back_off(
            ledger.database, claim, attempts=1, reason="x", usage=Usage(), delay=delay
        )
    assert claimant.claim() is None

    leases.release_backed_off(ledger.database)

    again, nothing = take(claimant, 2)
    assert (again.number, again.attempts, nothing) == (2, 1, None)


def test_a_claim_publishes_a_successor_only_while_another_page_waits(ledger):
    ledger.add_job(1)
    ledger.add_job(1, "other")
    ledger.messages.clear()
    claimant = ledger.claimant()

    assert claimant.claim()
    assert not claimant.has_taken_all
    assert claimant.claim()
    assert claimant.has_taken_all
    assert claimant.claim() is None

    assert [m for m in ledger.messages if isinstance(m, Ticket)] == [Ticket(page_queue(MODEL))]


def test_tickets_are_topped_up_to_the_lesser_of_the_backlog_and_twice_the_slots(ledger):
    def levels():
        ledger.messages.clear()
        tickets.top_up_page_queues(ledger.database)
        return [message.level for message in ledger.messages if isinstance(message, TopUp)]

    ledger.add_job(5)
    assert levels() == []
    registry.report_worker(
        ledger.database, registry.WorkerReport("a", "a", MODEL, "s", "ready", 4, 0, 0)
    )
    assert levels() == [5]
    ledger.add_job(50)
    assert levels() == [8]


def test_a_coordinator_serves_absent_tenants_first_and_sated_ones_not_at_all(ledger):
    first, second, _ = (ledger.submit("busy") for _ in range(3))
    newcomer = ledger.submit("newcomer")
    take_split = partial(stages.claim_stage, ledger.database, "split", lease_seconds=LEASE)

    claim = take_split()
    busy = [claim.tenant_id]

    assert claim.job_row == first
    assert take_split(present=busy).job_row == newcomer
    assert take_split(present=busy).job_row == second
    assert take_split(present=busy, at_limit=busy) is None


def test_a_claim_of_a_stage_tells_whether_it_leaves_work_behind(ledger):
    ledger.submit("acme"), ledger.submit("other")

    assert [ledger.claim_stage("split").is_last for _ in range(2)] == [False, True]
