"""How soon an idle Pagemill answers."""

import time
from statistics import median

from bench.speed import workloads
from bench.speed.rig import Rig, say, spread
from bench.speed.simulation import Simulation
from bench.speed.simulator import Hardware
from tests.support.waiting import wait_until

QUIET_SECONDS = 2
"""Longer than a worker takes to learn of a cancellation."""


def one_page(rig: Rig) -> None:
    """A real one-page job on an instant server, from submit to final."""
    files = workloads.one_page_files(rig.documents, rig.scaled(36))
    with rig.simulated(Hardware(), rig.documents) as service:
        service.warm_up(files[:8])
        seconds = []
        for file in files:
            began = time.monotonic()
            service.wait(service.submit(file))
            seconds.append(time.monotonic() - began)
    rig.judge(
        "One-page job, submit to final (simulated)",
        f"median {median(seconds):.3f} s, worst {max(seconds):.3f} s of {len(seconds)}",
        "median under 0.5 s",
        is_met=median(seconds) < 0.5,
    )


def first_page(rig: Rig) -> None:
    """From the start of a 1,000-page PDF's upload to its first page's arrival at the server."""
    book = workloads.generated_book(rig.scaled(1000))
    say(f"A generated PDF of {book.pages} pages of text, {len(book.data) / 1e6:.1f} MB")
    seconds = []
    opening = workloads.generated_book(4)
    with rig.simulated(Hardware(seconds=3), [opening]) as service:
        simulation = service.simulation
        service.warm_up([opening])
        for _ in range(rig.scaled(5, least=1)):
            began = time.monotonic()
            job_id = service.submit(book)
            while not (arrivals := simulation.report()["arrivals"]):
                time.sleep(0.25)  # The simulator notes the time, so this need not look often.
            seconds.append(arrivals[0] - began)
            service.tenant.post(f"/v1/jobs/{job_id}/cancel")
            wait_until(lambda: _is_quiet(simulation), what="the cancelled pages to leave")
            simulation.forget()
    rig.judge(
        "Submit to first page at the server (simulated)",
        f"{spread(seconds, 3)} s",
        "median under 1 s",
        is_met=median(seconds) < 1,
    )


def _is_quiet(simulation: Simulation) -> bool:
    """Else a page of the cancelled job could pass for the first of the next."""
    report = simulation.report()
    return not report["in_flight"] and time.monotonic() - report["arrivals"][-1] > QUIET_SECONDS
