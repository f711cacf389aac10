import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.model_client.slots import Slots
from tests.support.waiting import wait_until


def use(slots, work=lambda: None, cancellation=None):
    with slots.hold(cancellation or Cancellation()):
        work()


def test_waiters_are_served_in_order_of_arrival():
    slots, served = Slots(0), []
    with ThreadPoolExecutor(6) as pool:
        for index in range(6):
            pool.submit(use, slots, lambda index=index: served.append(index))
            wait_until(lambda index=index: slots.waiting == index + 1)
        slots.resize(1)
    assert served == list(range(6))
    assert slots.in_use == 0


def test_shrinking_admits_nobody_until_the_surplus_has_gone():
    slots = Slots(2)
    with ThreadPoolExecutor(1) as pool, slots.hold(Cancellation()):
        with slots.hold(Cancellation()):
            slots.resize(1)
            pool.submit(use, slots)
            wait_until(lambda: slots.waiting)
        assert (slots.size, slots.in_use, slots.waiting) == (1, 1, 1)
    assert (slots.in_use, slots.waiting) == (0, 0)


def test_a_cancelled_waiter_leaves_the_queue():
    slots, cancellation = Slots(1), Cancellation()
    with ThreadPoolExecutor(1) as pool, slots.hold(Cancellation()):
        waiter = pool.submit(use, slots, cancellation=cancellation)
        wait_until(lambda: slots.waiting)
        cancellation.cancel()
        with pytest.raises(Cancelled):
            waiter.result()
        assert (slots.in_use, slots.waiting) == (1, 0)


def test_draining_turns_new_pages_away_and_lets_begun_ones_finish():
    slots, begun = Slots(1), Cancellation()
    with ThreadPoolExecutor(2) as pool, begun.branch() as part:
        with slots.hold(begun):
            waiting_page = pool.submit(use, slots)
            waiting_part = pool.submit(use, slots, lambda: None, part)
            wait_until(lambda: slots.waiting == 2)
            slots.admit_only_begun_pages()
            assert isinstance(waiting_page.exception(), Cancelled)
        assert waiting_part.exception() is None
    use(slots, cancellation=begun)
    with pytest.raises(Cancelled):
        use(slots)
    assert (slots.in_use, slots.waiting) == (0, 0)


def test_cancellations_that_race_with_admissions_lose_no_slot():
    slots, cancellations, most = Slots(3), [Cancellation() for _ in range(300)], []

    def work():
        most.append(slots.in_use)
        threading.Event().wait(0.001)

    with ThreadPoolExecutor(12) as pool:
        for cancellation in cancellations:
            pool.submit(use, slots, work, cancellation)
        for cancellation in cancellations[::2]:
            cancellation.cancel()
    assert len(most) >= 150
    assert max(most) <= 3
    assert (slots.in_use, slots.waiting) == (0, 0)
