import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from bench.speed.occupancy import Visit, measure
from bench.speed.simulation import Simulation
from bench.speed.simulator import Hardware


def lane(count, *, busy=1.0, gap=0.0, start=0.0):
    """The visits to one slot, with `gap` seconds between them."""
    times = (start + index * (busy + gap) for index in range(count))
    return [Visit(began, began, began + busy) for began in times]


def test_slots_that_are_refilled_at_once_are_full():
    occupancy = measure(lane(10) + lane(10), slots=2)
    assert (occupancy.share, occupancy.seconds) == (1, 7)


def test_gaps_between_requests_count_as_idle():
    # From the first end, at 3, to the last arrival but one, at 16: three pages and four gaps.
    assert measure(lane(6, busy=3, gap=1), slots=1).share == pytest.approx(9 / 13)


def test_a_slot_that_is_never_used_counts_as_idle():
    assert measure(lane(20), slots=2).share == 0.5


def test_the_ramp_up_and_the_tail_are_left_out():
    straggler = Visit(10, 10, 100)
    assert measure([*lane(10), straggler, *lane(10, start=0.9)], slots=2).share == 1


def test_a_stall_in_the_middle_is_not_left_out():
    assert measure(lane(5) + lane(5, start=12), slots=1).share == 0.5


def test_waiting_in_the_queue_occupies_no_slot():
    queued = [Visit(visit.arrived - 0.5, visit.began, visit.ended) for visit in lane(10)]
    assert measure(queued, slots=1).share == 1


@pytest.mark.parametrize("visits", [[], lane(2), lane(2) + lane(2)])
def test_a_run_of_nothing_but_ramp_up_and_tail_has_no_figure(visits):
    assert measure(visits, slots=2) is None


def test_the_simulator_answers_more_requests_than_it_has_slots_at_the_interval_asked():
    def events(url, interval):
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
        body = {"messages": [{"content": [image]}], "stream": True, "stream_interval": interval}
        body["stream_options"] = {"include_usage": True}
        *lines, done = requests.post(f"{url}/v1/chat/completions", json=body).text.split("data: ")[
            1:
        ]
        assert done == "[DONE]\n\n"
        return [json.loads(line) for line in lines]

    intervals = (1, 8, 1, 8)
    with (
        Simulation("model", Hardware(slots=1, seconds=0.05, tokens=50)) as simulation,
        ThreadPoolExecutor(4) as pool,
    ):
        streams = list(pool.map(events, simulation.urls * 4, intervals))
        report = simulation.report()

    assert (len(report["arrivals"]), report["in_flight"]) == (4, 0)
    for interval, (_, *pieces, last) in zip(intervals, streams, strict=True):
        assert len(pieces) == 1 + math.ceil((last["usage"]["completion_tokens"] - 1) / interval)
        assert pieces[-1]["choices"][0]["finish_reason"] == "stop"
