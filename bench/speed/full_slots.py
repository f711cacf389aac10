"""Whether the servers' slots stay full while pages wait."""

import math
from collections.abc import Sequence

from bench.speed import workloads
from bench.speed.rig import Rig, say
from bench.speed.simulator import Hardware
from bench.speed.workloads import SMALL, File, count_pages

PAGES_A_SLOT = 7
ONE_GPU = Hardware(slots=32, seconds=3)
FLEET = Hardware(sidecars=8, slots=8, seconds=3, tokens=200)


def occupancy_long(rig: Rig) -> None:
    """Occupancy of 32 slots at 3 s a page: one long PDF of real pages."""
    hardware, pages = _sized(rig, ONE_GPU)
    _occupy(rig, hardware, [workloads.one_long_pdf(rig.documents, pages)], "one long PDF", 0.97)


def occupancy_jobs(rig: Rig) -> None:
    """Occupancy of 32 slots at 3 s a page: real pages as one-page jobs."""
    hardware, pages = _sized(rig, ONE_GPU)
    _occupy(rig, hardware, workloads.one_page_files(rig.documents, pages), "one-page jobs", 0.97)


def fleet_long(rig: Rig) -> None:
    """Occupancy with 8 workers and 8 sidecars of 8 slots: one long document of small pages."""
    hardware, pages = _sized(rig, FLEET)
    _occupy(rig, hardware, [workloads.generated_tiff(pages, SMALL)], "one long document", 0.95)


def fleet_jobs(rig: Rig) -> None:
    """Occupancy with 8 workers and 8 sidecars of 8 slots: small pages as one-page jobs."""
    hardware, pages = _sized(rig, FLEET)
    _occupy(rig, hardware, [workloads.generated_tiff(1, SMALL)] * pages, "one-page jobs", 0.95)


def _sized(rig: Rig, full: Hardware) -> tuple[Hardware, int]:
    """A larger scale lengthens the run. A smaller one shrinks the hardware, to keep a window."""
    share = min(1, rig.scale)
    hardware = Hardware(
        sidecars=math.ceil(full.sidecars * share),
        slots=math.ceil(full.slots * share),
        seconds=full.seconds * share,
        tokens=full.tokens,
    )
    return hardware, hardware.sidecars * hardware.slots * rig.scaled(PAGES_A_SLOT, PAGES_A_SLOT)


def _occupy(rig: Rig, hardware: Hardware, files: Sequence[File], shape: str, least: float) -> None:
    pages = count_pages(files)
    with rig.simulated(hardware) as service:
        service.warm_up(
            [workloads.generated_tiff(hardware.sidecars * hardware.slots // 2 + 1, SMALL)]
        )
        with (account := service.account()).round():
            service.convert(files)
        occupancy = service.simulation.report()["occupancy"]
    if occupancy is None:
        raise SystemExit("Too few pages reached the server to leave a window. Are they blank?")
    say(f"{pages} pages in {account.seconds[0]:.1f} s; {account.describe_cpu(pages)}")
    rig.judge(
        f"Occupancy of {hardware.sidecars} x {hardware.slots} slots, {shape} (simulated)",
        f"{occupancy['share']:.1%} over {occupancy['seconds']:.1f} s",
        f"at least {least:.0%}",
        is_met=occupancy["share"] >= least,
    )
