"""Whether the servers' slots stay full while pages wait."""

import math
from collections.abc import Sequence

from bench.speed import workloads
from bench.speed.rig import Rig, say
from bench.speed.simulator import Hardware
from bench.speed.workloads import SMALL, File, count_pages

PAGES_A_SLOT = 7
# The seconds for an image have their reasons in bench/README.md.
PREPARATION = 0.06
ONE_GPU = Hardware(slots=32, seconds=3, preparation=PREPARATION)
SMALL_CARD = Hardware(slots=12, seconds=3, preparation=PREPARATION)
# An H100's slots, at the 5.7 pages a second that the default model's makers publish for it.
LARGE_CARD = Hardware(slots=104, seconds=18, preparation=0.1)
FLEET = Hardware(sidecars=8, slots=8, seconds=3, preparation=PREPARATION, tokens=200)


def occupancy_long(rig: Rig) -> None:
    """Occupancy of 32 slots at 3 s a page: one long PDF of real pages."""
    hardware, pages = _sized(rig, ONE_GPU)
    files = [workloads.one_long_pdf(rig.documents, pages)]
    _judge(rig, hardware, _occupancy(rig, hardware, files, rig.documents), "one long PDF", 0.97)


def occupancy_jobs(rig: Rig) -> None:
    """Occupancy of 32 slots at 3 s a page: real pages as one-page jobs."""
    hardware, pages = _sized(rig, ONE_GPU)
    files = workloads.one_page_files(rig.documents, pages)
    _judge(rig, hardware, _occupancy(rig, hardware, files, rig.documents), "one-page jobs", 0.97)


def occupancy_scans(rig: Rig) -> None:
    """Occupancy of 12 slots at 3 s a page: one long PDF of scans, with the default check."""
    hardware, pages = _sized(rig, SMALL_CARD)
    scans = rig.transcripts.scans_among(rig.documents)
    files = [workloads.one_long_pdf(scans, pages)]
    occupancy = _occupancy(rig, hardware, files, scans, verify="sample")
    _judge(rig, hardware, occupancy, "scans with verify=sample", 0.97)


def waiting_requests(rig: Rig) -> None:
    """What the requests that wait in the server gain, against just one request for each slot."""
    hardware, pages = _sized(rig, ONE_GPU)
    files = [workloads.one_long_pdf(rig.documents, pages)]
    without = _occupancy(rig, hardware, files, rig.documents, concurrency=hardware.slots)["share"]
    default = _occupancy(rig, hardware, files, rig.documents)["share"]
    rig.judge(
        "Occupancy with requests waiting in the server, and without (simulated)",
        f"{default:.1%} against {without:.1%}: {default / without:.3f} times",
        "above 1",
        is_met=default > without,
    )


def large_card(rig: Rig) -> None:
    """Occupancy of an H100's 104 slots, by a worker that is told nothing about them."""
    hardware, pages = _sized(rig, LARGE_CARD)
    files = [workloads.one_long_pdf(rig.documents, pages)]
    _judge(rig, hardware, _occupancy(rig, hardware, files, rig.documents), "one long PDF", 0.97)


def fleet_long(rig: Rig) -> None:
    """Occupancy with 8 workers and 8 sidecars of 8 slots: one long document of small pages."""
    hardware, pages = _sized(rig, FLEET)
    files = [workloads.generated_tiff(pages, SMALL)]
    _judge(rig, hardware, _occupancy(rig, hardware, files), "one long document", 0.95)


def fleet_jobs(rig: Rig) -> None:
    """Occupancy with 8 workers and 8 sidecars of 8 slots: small pages as one-page jobs."""
    hardware, pages = _sized(rig, FLEET)
    files = [workloads.generated_tiff(1, SMALL)] * pages
    _judge(rig, hardware, _occupancy(rig, hardware, files), "one-page jobs", 0.95)


def _sized(rig: Rig, full: Hardware) -> tuple[Hardware, int]:
    """A larger scale lengthens the run. A smaller one shrinks the hardware, to keep a window."""
    share = min(1, rig.scale)
    hardware = Hardware(
        sidecars=math.ceil(full.sidecars * share),
        slots=math.ceil(full.slots * share),
        seconds=full.seconds * share,
        preparation=full.preparation * share,
        tokens=full.tokens,
    )
    return hardware, hardware.sidecars * hardware.slots * rig.scaled(PAGES_A_SLOT, PAGES_A_SLOT)


def _occupancy(
    rig: Rig,
    hardware: Hardware,
    files: Sequence[File],
    known: Sequence[File] = (),
    *,
    verify: str | None = None,
    concurrency: int | None = None,
) -> dict[str, float]:
    pages = count_pages(files)
    few = hardware.sidecars * hardware.slots // 2 + 1
    opening = workloads.one_long_pdf(known, few) if known else workloads.generated_tiff(few, SMALL)
    with rig.simulated(hardware, known, verify=verify, concurrency=concurrency) as service:
        service.warm_up([opening])
        with (account := service.account()).round():
            service.convert(files)
        occupancy = service.simulation.report()["occupancy"]
        if known:
            say(service.describe_replies())
    if occupancy is None:
        raise SystemExit("Too few pages reached the server to leave a window. Are they blank?")
    say(f"{pages} pages in {account.seconds[0]:.1f} s; {account.describe_cpu(pages)}")
    return occupancy


def _judge(
    rig: Rig, hardware: Hardware, occupancy: dict[str, float], shape: str, least: float
) -> None:
    rig.judge(
        f"Occupancy of {hardware.sidecars} x {hardware.slots} slots, {shape} (simulated)",
        f"{occupancy['share']:.1%} over {occupancy['seconds']:.1f} s",
        f"at least {least:.0%}",
        is_met=occupancy["share"] >= least,
    )
